"""What `softgate twin check` shows."""
