"""From the readers' tables to episodes at the control rate."""
