"""Studies, tableaux, grammars and learners. This package does not depend on SQL, MLflow or the terminal."""
