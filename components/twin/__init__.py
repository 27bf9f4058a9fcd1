"""A simulated four-segment pneumatic tentacle."""
