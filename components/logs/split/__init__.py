"""Dividing the logs into those that are trained on, vouched for and sealed."""
