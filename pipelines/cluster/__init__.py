"""Spreading work over the workers of a Dask scheduler."""
