cmake_minimum_required(VERSION 3.16)
project(softgate_controller LANGUAGES C CXX)

foreach(package ament_cmake controller_interface diagnostic_msgs hardware_interface pluginlib rclcpp
                rclcpp_lifecycle std_srvs)
  find_package(${package} REQUIRED)
endforeach()
# Give -Dsoftgate_DIR=DIR, the folder that `softgate export c --out DIR` wrote.
find_package(softgate CONFIG REQUIRED)

add_library(softgate_controller SHARED src/gated_controller.cpp)
target_compile_features(softgate_controller PRIVATE cxx_std_17)
target_link_libraries(softgate_controller PRIVATE
  softgate::softgate
  controller_interface::controller_interface
  hardware_interface::hardware_interface
  pluginlib::pluginlib
  rclcpp::rclcpp
  rclcpp_lifecycle::rclcpp_lifecycle
  ${diagnostic_msgs_TARGETS}
  ${std_srvs_TARGETS})
pluginlib_export_plugin_description_file(controller_interface plugins.xml)

install(TARGETS softgate_controller LIBRARY DESTINATION lib)
install(DIRECTORY config DESTINATION share/${PROJECT_NAME})
ament_package()
