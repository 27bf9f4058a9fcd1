"""Bags, folders of frames and calibration files, as recordings."""
