"""ros2 launch softgate_ros monitor.launch.py params_file:=monitor.yaml"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare


def generate_launch_description() -> LaunchDescription:
    defaults = PathJoinSubstitution([FindPackageShare("softgate_ros"), "config", "monitor.yaml"])
    monitor = Node(
        package="softgate_ros",
        executable="monitor",
        namespace=LaunchConfiguration("namespace"),
        parameters=[
            LaunchConfiguration("params_file"),
            {"use_sim_time": LaunchConfiguration("use_sim_time")},
        ],
        output="screen",
    )
    return LaunchDescription(
        [
            DeclareLaunchArgument("params_file", default_value=defaults, description="The parameters."),
            DeclareLaunchArgument("namespace", default_value="", description="One for each robot."),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock."),
            monitor,
        ]
    )
