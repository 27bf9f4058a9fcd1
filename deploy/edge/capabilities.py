"""What a gate can be certified for."""

CAPABILITIES = ("forecast", "trust", "detection", "naming", "time_left", "what_if")
FORECAST, TRUST, DETECTION, NAMING, TIME_LEFT, WHAT_IF = CAPABILITIES
OPTIONAL = (NAMING, TIME_LEFT, WHAT_IF)
"""A gate is useful without these. If one fails its checks, it is withdrawn and the gate is released without it."""
