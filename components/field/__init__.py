"""Life after release: returning a robot to service, and learning from its recordings."""
