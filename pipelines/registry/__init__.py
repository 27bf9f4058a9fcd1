"""MLflow's runs and versions, and the releases that robots load."""
