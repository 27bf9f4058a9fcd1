"""A Gaussian-splat simulator for the soft things that a robot handles."""
