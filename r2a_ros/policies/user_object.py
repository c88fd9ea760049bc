"""Runs a user's own object as the policy, in this process."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from r2a_ros.errors import ConfigError
from r2a_ros.policies.client import Client, InProcess
from r2a_ros.policies.translation import Translator


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """Imports the factory that `python:MODULE:FACTORY` names."""
    module, _, name = url.partition(":")[2].partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), name)):
        raise ConfigError("Write python:MODULE:FACTORY, such as python:my_policy:load for my_policy.py.")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        return partial(_make, getattr(importlib.import_module(module), name))
    except Exception as error:
        raise ConfigError(
            f"Cannot import {name} from {module} ({type(error).__name__}: {error}). "
            "The module must be in the working directory or on PYTHONPATH."
        ) from error


def _make(factory: Callable[[], Any]) -> Client:
    policy = factory()
    if not callable(getattr(policy, "infer", None)):
        raise ConfigError(f"The factory gave a {type(policy).__name__}. Return an object with infer(observation).")
    return InProcess(policy)
