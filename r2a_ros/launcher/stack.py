"""Turns launch arguments into the processes to start. The launch file and `r2a up` share it."""

import importlib.util
import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from r2a_ros.errors import ConfigError, unknown
from r2a_ros.launcher import network
from r2a_ros.launcher.process import Process
from r2a_ros.launcher.setup import load_setup, policy_url
from r2a_ros.messages import Source
from r2a_ros.parameters import NODES, LaunchArguments, parse
from r2a_ros.policies.rigs import check_conventions
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.writer import check_bag_folder
from r2a_ros.topic_names import CONFIGURATION

FROM_BAG = ("robot", "model", "policy", "policy_config", "policy_rate_hz")
REPLAY_NODE_TIMEOUT_S = 10.0
"""Heartbeats keep wall time, so a bag that plays fast spreads them out."""


def parse_arguments(arguments: Iterable[str]) -> dict[str, str]:
    """Reads `name:=value` words."""
    given = {}
    for argument in arguments:
        name, separator, value = argument.partition(":=")
        if not separator:
            raise ConfigError(
                f"Write arguments as name:=value, such as mode:=shadow, not {argument!r}. Quote a value with spaces."
            )
        given[name] = value
    return given


def processes(given: Mapping[str, Any]) -> list[Process]:
    """The nodes to start for these launch arguments. Raises R2AError before anything has started."""
    values = parse(LaunchArguments, given)
    network.domain()
    if values.bag:
        values = _replay_defaults(values)
    if values.record and "bridge_node" in (values.nodes or "bridge_node"):
        check_bag_folder(Path(values.record).expanduser())
    rig = load_setup(values).rig
    stand_ins = {"player_node": values.bag, "sim_node": rig.simulated and not values.bag}
    available = [name for name in NODES if stand_ins.get(name, True)]
    names = values.nodes.replace(",", " ").split() or available
    for name in names:
        if name not in available:
            raise unknown("node", name, available)
    if "sim_node" in names and not importlib.util.find_spec("mujoco"):
        raise ConfigError("The simulation is not installed. Run: pip install mujoco gym-aloha")
    if "vla_node" in names or values.policy:
        url = policy_url(values, rig)
        if "vla_node" in names:
            check_conventions(url, rig, values.policy_config, replaying=bool(values.bag))
    if any(stand_ins.values()) and values.command_rate_hz > rig.robot.fps:
        raise ConfigError(f"Simulated time steps at {rig.robot.fps:g} Hz. Keep command_rate_hz within that.")

    result = []
    for name in dict.fromkeys(names):
        command = [sys.executable, "-m", "r2a_ros.nodes", name, "--ros-args"]
        changed = values.model_dump(mode="json", include=set(NODES[name].model_fields), exclude_defaults=True)
        for key, value in changed.items():
            # ROS reads each value as YAML, where a bare `off` is false. JSON is YAML with quotes.
            command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        environment: dict[str, str] = {network.VARIABLE: values.network}
        if name != "vla_node":  # Thread pools only add jitter to work this small.
            environment["OMP_NUM_THREADS"] = "1"
        result.append(Process(name, command, environment))
    return result


def _replay_defaults(values: LaunchArguments) -> LaunchArguments:
    """Takes from a recorded run the parameters that the user left at their defaults."""
    bag = Bag(values.bag)
    recorded: dict[str, Any] = {}
    if CONFIGURATION in bag.types:
        configuration = bag.configuration()
        given = configuration.parameters | bag.report(Source.POLICY).settings
        recorded = {key: given[key] for key in FROM_BAG if key in given}
        if not (configuration.model_hash or values.model):
            recorded["mode"] = "off"
    recorded["node_timeout_s"] = REPLAY_NODE_TIMEOUT_S
    return parse(LaunchArguments, recorded | values.model_dump(exclude_defaults=True))
