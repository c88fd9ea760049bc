"""Turns launch arguments into the processes to start. The launch file and `r2a up` share it."""

import json
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError, unknown
from r2a_ros.launcher import network
from r2a_ros.launcher.process import Process
from r2a_ros.method.store.folder import Manifest, read_manifest
from r2a_ros.parameters import NODES, LaunchArguments, PolicySettings, StackParameters, parse
from r2a_ros.policies.rigs import check_conventions
from r2a_ros.policies.urls import PORTS, address, kind_of
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.writer import check_bag_folder
from r2a_ros.robot.rig import Rig, load_rig
from r2a_ros.topic_names import CONFIGURATION

FROM_BAG = ("robot", "model", "policy", "policy_config", "policy_rate_hz")
REPLAY_NODE_TIMEOUT_S = 10.0
"""Heartbeats keep wall time, so a bag that plays fast spreads them out."""


@dataclass(frozen=True)
class Setup:
    """What the `robot`, `model` and `mode` parameters stand for. There is no model when the mode is off."""

    rig: Rig
    model: Path | None
    manifest: Manifest | None

    @property
    def fps(self) -> float:
        """The demonstrations' rate."""
        return self.manifest.fps if self.manifest else self.rig.robot.fps


def load_setup(values: StackParameters) -> Setup:
    """Loads the rig, and refuses a model that was made for another robot."""
    rig = load_rig(values.robot)
    if values.mode == "off" and not values.model:
        return Setup(rig, None, None)
    if not (values.model or rig.simulated):
        raise ConfigError("Give this robot's R2A model as model:=DIR, or leave R2A out with mode:=off.")
    model = Path(values.model or share_path("models", "aloha_sim"))
    manifest = read_manifest(model)
    manifest.require_robot(rig.robot)
    return Setup(rig, None if values.mode == "off" else model, manifest)


def policy_url(values: PolicySettings, rig: Rig) -> str:
    """The policy to run. The stand-in has only seen the simulation, so it is no default elsewhere."""
    if not (values.policy or rig.simulated):
        raise ConfigError("Give this robot's policy as policy:=URL, such as policy:=openpi://HOST:8000.")
    url = str(values.policy or "demo")
    if (kind := kind_of(url)) in PORTS:
        address(url, kind)  # Refuses a token before a log or a recording can show it.
    return url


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
        recorded = {key: configuration.parameters[key] for key in FROM_BAG}
        if not (configuration.model_hash or values.model):
            recorded["mode"] = "off"
    recorded["node_timeout_s"] = REPLAY_NODE_TIMEOUT_S
    return parse(LaunchArguments, recorded | values.model_dump(exclude_defaults=True))
