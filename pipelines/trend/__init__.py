"""A workspace's trend: finding the logs and the events, keeping each log's summary, and writing the page."""
