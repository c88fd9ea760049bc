"""Reads the fields of messages, from rclpy or from a bag, without importing either."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.messages import Chunk, Match, Source


def to_seconds(stamp: Any) -> float:
    """A message's stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_rows(field: Sequence[float], width: int) -> Floats:
    """A float32[] field as rows. One that does not divide into rows stays flat, for its user to refuse."""
    values = np.array(field, np.float32)
    return values.reshape(-1, width) if width and not len(values) % width else values


def to_chunk(message: Any, source: Source) -> Chunk:
    """The chunk in a message from that source's topic. It has not been checked."""
    names = tuple(message.joint_names)
    actions = to_rows(message.actions, len(names))
    stamp = to_seconds(message.stamp)
    tasks = np.array(message.task_probabilities, np.float32)
    match = Match(tasks, message.familiarity, message.task) if len(tasks) else None
    extras = message.error, message.verdict, match, tuple(message.aligned)
    return Chunk(message.episode, stamp, source, actions, message.step_period_s, names, *extras)
