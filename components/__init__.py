"""The science. Nothing here knows of Prefect, MLflow, DVC or the command line."""
