"""Plays a bag into the live nodes on simulated time. The bridge then cannot command any robot.

It takes every argument of r2a.launch.py, and `bag` is required.
"""

from pathlib import Path

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource

from r2a_ros.errors import ConfigError


def generate_launch_description() -> LaunchDescription:
    """The usual stack, with player_node in place of the robot."""
    stack = PythonLaunchDescriptionSource(str(Path(__file__).with_name("r2a.launch.py")))
    bag = DeclareLaunchArgument("bag", description="The bag's folder.")
    return LaunchDescription([bag, OpaqueFunction(function=_require_bag), IncludeLaunchDescription(stack)])


def _require_bag(context: LaunchContext) -> None:
    if not context.launch_configurations["bag"]:  # An empty one would start the live stack.
        raise ConfigError("Give the bag's folder as bag:=DIR.")
