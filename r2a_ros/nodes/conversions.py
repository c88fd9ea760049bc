"""Converts times and arrays to message fields."""

import array

import numpy as np
from builtin_interfaces.msg import Time

from r2a_ros.arrays import Floats


def to_stamp(seconds: float) -> Time:
    """Seconds as a stamp, in whole microseconds, which survive the way back to a float."""
    sec, microsec = divmod(round(seconds * 1e6), 10**6)
    return Time(sec=sec, nanosec=1000 * microsec)


def to_field(values: Floats) -> "array.array[float]":
    """An array as a float32[] field; rclpy takes this type without checking each value."""
    return array.array("f", np.asarray(values, np.float32).tobytes())
