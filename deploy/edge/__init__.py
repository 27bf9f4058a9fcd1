"""The runtime that runs on the robot. It needs NumPy and Numba only."""
