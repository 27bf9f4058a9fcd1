"""The gate itself: its bundle, its control cycle and its saved state."""
