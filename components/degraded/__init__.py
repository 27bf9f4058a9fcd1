"""Recorded runs of a worn robot: their labels, and their place apart from the healthy logs."""
