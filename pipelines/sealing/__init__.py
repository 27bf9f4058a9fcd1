"""The flow's work on the seal. It depends on history and the clock, so none of it is a stage."""
