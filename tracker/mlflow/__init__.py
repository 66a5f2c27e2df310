"""Copy a store's runs to MLflow, and import the text that users enter there."""
