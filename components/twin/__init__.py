"""A simulator as the twin of a robot: the interface, its adapters, and the demo's simulated tentacle."""
