"""Where the work runs: here, or on the workers of a cluster."""
