"""The wear benchmark: the alarm against four simpler detectors, and what-if forecasts against the true effect."""
