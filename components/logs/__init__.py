"""Reading, checking and splitting robot logs."""
