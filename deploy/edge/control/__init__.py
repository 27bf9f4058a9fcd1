"""The controllers that the gate blends."""
