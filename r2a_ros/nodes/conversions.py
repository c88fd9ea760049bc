"""Converts times, arrays and chunks to messages and their fields."""

import array

import numpy as np
from builtin_interfaces.msg import Time

from r2a_msgs.msg import ActionChunk
from r2a_ros.arrays import Floats
from r2a_ros.messages import Chunk


def to_stamp(seconds: float) -> Time:
    """Seconds as a stamp, in whole microseconds, which survive the way back to a float."""
    sec, microsec = divmod(round(seconds * 1e6), 10**6)
    return Time(sec=sec, nanosec=1000 * microsec)


def to_field(values: Floats) -> "array.array[float]":
    """An array as a float32[] field; rclpy takes this type without checking each value."""
    return array.array("f", np.asarray(values, np.float32).tobytes())


def to_message(chunk: Chunk) -> ActionChunk:
    """The inverse of `recording.fields.to_chunk`."""
    message = ActionChunk(
        episode=chunk.episode,
        stamp=to_stamp(chunk.stamp),
        source=chunk.source.value,
        step_period_s=float(chunk.period_s),
        joint_names=list(chunk.names),
        actions=to_field(chunk.actions),
        error=chunk.error,
        verdict=chunk.verdict,
        aligned=list(chunk.aligned),
    )
    if match := chunk.match:
        message.task_probabilities, message.familiarity = to_field(match.tasks), float(match.familiarity)
        message.task = match.wording
    return message
