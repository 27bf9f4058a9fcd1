"""Taking signed releases onto a robot."""
