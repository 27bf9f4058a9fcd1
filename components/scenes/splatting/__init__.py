"""Gaussian splats: their files, their pictures, and fitting them to photographs."""
