"""Keeping logs, splits and looks whole while git and DVC move them between people and commits."""
