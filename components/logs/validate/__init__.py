"""Checking ingested logs with Great Expectations."""
