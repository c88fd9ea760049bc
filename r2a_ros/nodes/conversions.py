"""Converts times, arrays and chunks to and from messages."""

import array
from collections.abc import Sequence

import numpy as np
from builtin_interfaces.msg import Time

from r2a_msgs.msg import ActionChunk
from r2a_ros.arrays import Floats
from r2a_ros.control.messages import Chunk, Source


def to_seconds(stamp: Time) -> float:
    """A message's stamp in seconds."""
    return float(stamp.sec + stamp.nanosec * 1e-9)


def to_stamp(seconds: float) -> Time:
    """Seconds as a message's stamp."""
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    return Time(sec=sec, nanosec=nanosec)


def to_field(values: Floats) -> "array.array[float]":
    """An array as a float32[] field; rclpy takes this type without checking each value."""
    return array.array("f", np.asarray(values, np.float32).tobytes())


def to_rows(field: Sequence[float], width: int) -> Floats:
    """A float32[] field as rows. One that does not divide into rows stays flat, for its user to refuse."""
    values = np.array(field, np.float32)
    return values.reshape(-1, width) if width and not len(values) % width else values


def to_chunk(message: ActionChunk, source: Source) -> Chunk:
    """The chunk in a message from that source's topic. It has not been checked."""
    names = tuple(message.joint_names)
    actions = to_rows(message.actions, len(names))
    stamp = to_seconds(message.stamp)
    return Chunk(message.episode, stamp, source, actions, message.step_period_s, names, message.error)
