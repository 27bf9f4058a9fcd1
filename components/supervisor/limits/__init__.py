"""Fitting each of a gate's limits to held-out logs."""
