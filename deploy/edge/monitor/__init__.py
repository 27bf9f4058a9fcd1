"""The maintenance monitor: evidence of lasting change, the alarm, and the fault that explains it."""
