"""One reader for each log format, behind the contract in `table.py`."""
