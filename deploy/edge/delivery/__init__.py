"""Getting releases onto a robot, and into its running loop. It also needs `cryptography`."""
