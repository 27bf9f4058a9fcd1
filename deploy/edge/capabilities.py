"""What a gate can be certified for."""

CAPABILITIES = ("forecast", "trust", "detection", "naming", "time_left", "what_if")
FORECAST, TRUST, DETECTION, NAMING, TIME_LEFT, WHAT_IF = CAPABILITIES
OPTIONAL = (NAMING, TIME_LEFT, WHAT_IF)
"""A gate is of use without these. One that fails its checks is withdrawn, and the gate no longer claims it."""
