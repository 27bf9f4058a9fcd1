"""Fitting the control charts: the operating points, what is healthy at each, and how much healthy runs differ."""
