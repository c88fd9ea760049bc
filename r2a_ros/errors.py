"""The errors that R2A raises on purpose. Each message gives the cause and the remedy."""

import difflib
from collections.abc import Iterable


class R2AError(Exception):
    """Root of all errors that a user can fix; the command line prints them without a traceback."""


class ConfigError(R2AError):
    """A configuration file, parameter or argument is wrong."""


class DataError(R2AError):
    """Demonstrations or arrays are missing, malformed or ambiguous."""


class BadChunkError(DataError):
    """A chunk is malformed, or lies far outside the robot's range."""


class ModelError(R2AError):
    """A model folder is missing, damaged or made for another robot."""


class PolicyError(R2AError):
    """A policy could not be reached, failed, or answered with something other than a chunk."""


class BlindCameraError(R2AError):
    """A camera publishes on time, and shows the policy nothing of the scene."""


class PlanningError(R2AError):
    """No collision-free path was found."""


class RobotError(R2AError):
    """The robot or the running stack did not do what was asked."""


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A question to append to a message, if another name among `choices` is close to this one."""
    near = difflib.get_close_matches(name, set(choices) - {name}, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def unknown(kind: str, name: str, choices: Iterable[str]) -> ConfigError:
    """The error for a name that is not one of `choices`, with the nearest one suggested."""
    choices = list(choices)
    return ConfigError(f"Unknown {kind} {name!r}.{suggestion(name, choices)} Choose from: {', '.join(choices)}.")
