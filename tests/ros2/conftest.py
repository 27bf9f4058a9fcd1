import tests.ros2.traffic  # noqa: F401  (puts the ROS package on the path)
