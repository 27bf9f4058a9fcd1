"""Getting releases onto a robot, and into its running loop. Beside NumPy and Numba it needs `cryptography`."""
