"""Chooses a policy by its URL."""

import importlib
import re
from pathlib import Path
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError, PolicyError
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import Robot


def redact(url: str) -> str:
    """`url` without its token, fit for logs and recordings."""
    return re.sub(r"(?<=//).*@|\?.*", "", url)


class _Checked(Policy):
    def __init__(self, inner: Any, robot: Robot) -> None:
        self._inner, self._robot = inner, robot

    def infer(self, observation: Observation) -> Floats:
        chunk = np.asarray(self._inner.infer(observation), np.float32)
        widths = {len(self._robot.action), len(self._robot.action + self._robot.base)}
        if chunk.ndim != 2 or not len(chunk) or chunk.shape[1] not in widths or not np.isfinite(chunk).all():
            raise PolicyError(f"The policy must return finite (steps, {min(widths)}); got {chunk.shape}.")
        return chunk

    def reset(self) -> None:
        if hasattr(self._inner, "reset"):
            self._inner.reset()


def load_policy(url: str, robot: Robot, config: str | Path | None = None) -> Policy:
    """The policy at `url`, speaking in `robot`'s columns."""
    if url == "demo":
        from r2a_ros.policies.stand_in import StandInPolicy

        return _Checked(StandInPolicy.load(share_path("models", "demo_policy")), robot)
    if match := re.fullmatch(r"python:([\w.]+):(\w+)", url):
        return _Checked(getattr(importlib.import_module(match[1]), match[2])(), robot)
    raise ConfigError(f"Unknown policy {redact(url)!r}. Use demo or python:MODULE:FACTORY.")
