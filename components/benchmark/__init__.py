"""Scoring a bundle through the edge runtime, and the certificate that results."""
