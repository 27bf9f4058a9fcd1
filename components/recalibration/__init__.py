"""ASBI applied to a robot: probes are command profiles, and observations are logs."""
