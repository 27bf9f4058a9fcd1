"""The gate and its controllers steering the twin, beside simpler policies."""
