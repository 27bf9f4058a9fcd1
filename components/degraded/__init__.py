"""Recorded runs of a worn robot: their labels, and their separation from the healthy logs."""
