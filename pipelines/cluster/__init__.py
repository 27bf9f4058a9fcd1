"""Distributing work over the workers of a Dask scheduler."""
