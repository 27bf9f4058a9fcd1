"""The gate and its controllers steering the simulated tentacle, beside simpler policies."""
