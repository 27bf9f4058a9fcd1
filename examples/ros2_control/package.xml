<?xml version="1.0"?>
<package format="3">
  <name>softgate_controller</name>
  <version>0.1.0</version>
  <description>A ros2_control controller that blends two others by the weight of Softgate's gate.</description>
  <maintainer email="maintainers@users.noreply.softgate.example">Softgate maintainers</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>

  <depend>controller_interface</depend>
  <depend>diagnostic_msgs</depend>
  <depend>hardware_interface</depend>
  <depend>pluginlib</depend>
  <depend>rclcpp</depend>
  <depend>rclcpp_lifecycle</depend>
  <depend>std_srvs</depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
