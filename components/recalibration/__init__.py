"""The engine at work on a robot: probes are command profiles, and observations are logs."""
