"""Chooses a policy by its URL."""

import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError
from r2a_ros.policies.client import Client, InProcess, ManagedPolicy
from r2a_ros.policies.conventions import load_conventions
from r2a_ros.policies.gr00t import Gr00tClient
from r2a_ros.policies.openpi import OpenpiClient
from r2a_ros.policies.rigs import check_conventions, rig_grippers
from r2a_ros.policies.stablevla import StableVlaClient
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import STAND_INS, TOKEN_VARIABLE, address, kind_of, redact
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
    url, kind, conventions = url.strip(), kind_of(url), translator.conventions
    target, token = url.partition(":")[2], read_token(TOKEN_VARIABLE)
    make: Callable[[], Client]
    if kind == "openpi":
        make = partial(OpenpiClient, *address(url, kind), token, conventions)
    elif kind == "gr00t":
        make = partial(Gr00tClient, *address(url, kind), token, translator)
    elif kind == "stablevla":
        make = partial(StableVlaClient, *address(url, kind), token)
    elif kind == "lerobot":
        from r2a_ros.policies.lerobot import LeRobotPolicy

        make = partial(_in_process, LeRobotPolicy, target, conventions.device, conventions.masked_cameras)
    elif kind == "python":
        make = partial(_in_process, _factory(target))
    else:
        from r2a_ros.policies.stand_in import StandInPolicy

        make = partial(_in_process, StandInPolicy.load, share_path("models", "demo_policy"), STAND_INS[url.lower()])
    return ManagedPolicy(redact(url), make, translator, token, threaded=kind != "demo")


def _factory(target: str) -> Callable[[], Any]:
    module, _, name = target.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise ConfigError("Write python:MODULE:FACTORY, such as python:my_policy:load for my_policy.py.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        factory: Callable[[], Any] = getattr(importlib.import_module(module), name)
    except Exception as error:
        raise ConfigError(
            f"Cannot import {name} from {module} ({type(error).__name__}: {error}). "
            "The module must be in the working directory or on PYTHONPATH."
        ) from error
    return factory


def _in_process(factory: Callable[..., Any], *arguments: Any) -> Client:
    policy = factory(*arguments)
    if not callable(getattr(policy, "infer", None)):
        raise ConfigError(f"The factory gave a {type(policy).__name__}. Return an object with infer(observation).")
    return InProcess(policy)
