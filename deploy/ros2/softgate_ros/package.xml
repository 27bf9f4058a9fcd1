<?xml version="1.0"?>
<package format="3">
  <name>softgate_ros</name>
  <version>0.1.0</version>
  <description>Softgate's gate as a node that watches a robot's topics and publishes diagnostics.</description>
  <maintainer email="maintainers@users.noreply.softgate.example">Softgate maintainers</maintainer>
  <license>MIT</license>

  <!-- It also needs the Python package softgate-edge, which rosdep does not know. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rosidl_runtime_py</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
