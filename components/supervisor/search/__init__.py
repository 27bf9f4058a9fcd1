"""Searching for thresholds under several constraints at once."""
