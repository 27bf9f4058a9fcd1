"""Closed-loop episodes for a twin: what it must do, what goes wrong, and what counts as failure."""
