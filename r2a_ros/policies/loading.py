"""Chooses a policy by its URL."""

import importlib
import os
from pathlib import Path

from r2a_ros.errors import ConfigError
from r2a_ros.policies.client import ManagedPolicy
from r2a_ros.policies.conventions import load_conventions
from r2a_ros.policies.rigs import check_conventions, rig_grippers
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import KINDS, TOKEN_VARIABLE, kind_of, redact
from r2a_ros.robot.description import Robot
from r2a_ros.robot.rig import Rig


def read_token(variable: str) -> str:
    """The token in an environment variable, or an empty string."""
    token = os.environ.get(variable, "").strip()
    if not (token.isascii() and token.isprintable()):
        raise ConfigError(f"{variable} must be one line of ASCII characters. Set it again.")
    return token


def load_policy(url: str, robot: Robot, config: str | Path | None = None) -> ManagedPolicy:
    """The policy at `url`, speaking in `robot`'s columns. No server is contacted until it is used.

    `config` is a preset's name or a YAML file of conventions. Raises ConfigError, or PolicyError when a
    policy that runs in this process fails to load.
    """
    return _load(url, Translator(robot, load_conventions(kind_of(url), robot, config)))


def load_rig_policy(url: str, rig: Rig, config: str | Path | None = None, replaying: bool = False) -> ManagedPolicy:
    """As `load_policy`, in the rig's gripper ranges, once `check_conventions` has nothing to ask."""
    check_conventions(url, rig, config, replaying)
    robot = rig.driven_robot
    return _load(url, Translator(robot, load_conventions(kind_of(url), robot, config), rig_grippers(rig)))


def _load(url: str, translator: Translator) -> ManagedPolicy:
    url, kind, token = url.strip(), kind_of(url), read_token(TOKEN_VARIABLE)
    make = importlib.import_module(KINDS[kind].module).prepare(url, token, translator)
    return ManagedPolicy(redact(url), make, translator, token, threaded=kind != "demo")
