"""The learned supervisor."""
