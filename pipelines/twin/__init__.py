"""`softgate twin`: trying a workspace's twin on its logs."""
