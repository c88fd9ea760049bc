"""Starts the R2A stack. r2a_ros/parameters.py declares the nodes and every argument."""

import difflib
import sys
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown

from r2a_ros.errors import unknown
from r2a_ros.launcher.interfaces import ensure_built
from r2a_ros.launcher.process import CONFIGURATION_FAILED, FINISHED
from r2a_ros.launcher.stack import processes
from r2a_ros.parameters import LaunchArguments, defaults


def generate_launch_description() -> LaunchDescription:
    """The arguments, and then the nodes that they call for."""
    arguments = [
        DeclareLaunchArgument(
            name, default_value=str(default), description=LaunchArguments.model_fields[name].description
        )
        for name, default in defaults(LaunchArguments).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[ExecuteProcess]:
    given, declared = context.launch_configurations, LaunchArguments.model_fields
    # launch ignores unknown arguments, and a mistyped dry_run would move the arms. When another file
    # includes this one, its own arguments are seen here too, so only near misses can be refused.
    launched_directly = any(word.endswith(("r2a.launch.py", "replay.launch.py")) for word in sys.argv)
    for name in given.keys() - declared.keys():
        if launched_directly or difflib.get_close_matches(name.lower(), declared, cutoff=0.75):
            raise unknown("argument", name, declared)
    wanted = processes({name: given[name] for name in declared})
    ensure_built()
    return [
        ExecuteProcess(
            cmd=process.command,
            name=process.name,
            additional_env=process.environment,
            output="both",
            on_exit=_ended,
        )
        for process in wanted
    ]


def _ended(event: Any, _: LaunchContext) -> Shutdown | None:
    reasons = {CONFIGURATION_FAILED: "A node could not start.", FINISHED: "The bag has ended."}
    return Shutdown(reason=reasons[event.returncode]) if event.returncode in reasons else None
