"""Reads the fields of messages, from rclpy or from a bag, without importing either."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Chunk, Match, Mode, Query, Source

_NO_ROWS = np.empty((0, 0))


def to_seconds(stamp: Any) -> float:
    """A message's stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_rows(field: Sequence[float], width: int) -> Floats:
    """A float32[] field as rows. One that does not divide into rows stays flat, for its user to refuse."""
    values = np.array(field, np.float32)
    return values.reshape(-1, width) if width and not len(values) % width else values


def to_query(message: Any, states: Floats = _NO_ROWS, commands: Floats = _NO_ROWS) -> Query:
    """The query behind an Observation, or behind a History with these rows."""
    stamp, mode = to_seconds(message.stamp), Mode(message.mode if message.mode in list(Mode) else Mode.CORRECT)
    return Query(message.episode, stamp, message.instruction, mode, message.warm_up, states, commands)


def to_match(message: Any) -> Match | None:
    """The instruction's match in an ActionChunk, if it carries one."""
    tasks = np.array(message.task_probabilities, np.float32)
    return Match(tasks, message.familiarity, message.task) if len(tasks) else None


def to_chunk(message: Any, source: Source) -> Chunk:
    """The chunk in a message from that source's topic. It has not been checked."""
    names = tuple(message.joint_names)
    actions = to_rows(message.actions, len(names))
    stamp = to_seconds(message.stamp)
    extras = message.error, message.verdict, to_match(message), tuple(message.aligned)
    return Chunk(message.episode, stamp, source, actions, message.step_period_s, names, *extras)
