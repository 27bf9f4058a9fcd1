"""Fitting the control charts: where the robot works, what is healthy there, and how much healthy runs differ."""
