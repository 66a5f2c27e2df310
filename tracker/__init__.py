"""Run studies into the store, analyse and report the runs, and mirror them to MLflow."""
