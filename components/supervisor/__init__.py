"""Fitting the thresholds that turn residuals into decisions."""
