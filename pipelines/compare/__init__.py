"""`softgate compare`: finding two gates by name, their records, and the logs to score them on."""
