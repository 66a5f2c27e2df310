"""The web application that serves MLflow's pages. Labs' server commands name its module, so the path is public."""
