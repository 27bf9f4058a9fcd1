"""A workspace's record of alarms, repairs and field logs."""
