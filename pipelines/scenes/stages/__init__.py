"""A module for each stage of a scene's dvc.yaml."""
