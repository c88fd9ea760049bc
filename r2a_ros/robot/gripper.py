"""Converts between a gripper's physical readings and its opening, 0 closed to 1 open.

ALOHA's state normalises finger travel, while its action normalises motor angle. The two are related
nonlinearly, so one must never be converted with the other's constants.
"""

from typing import Any, TypeVar

from pydantic import model_validator

from r2a_ros.arrays import Floats
from r2a_ros.config import Settings, find_config, read_yaml, validate

Value = TypeVar("Value", float, Floats)


class GripperCalibration(Settings):
    """Finger travel and motor angle, each as (closed, open). No conversion clips."""

    finger_m: tuple[float, float]
    motor_rad: tuple[float, float]

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, content: Any) -> Any:
        return read_yaml(find_config("gripper", content, "grippers")) if isinstance(content, str) else content

    @model_validator(mode="after")
    def _has_travel(self) -> "GripperCalibration":
        if self.finger_m[0] == self.finger_m[1] or self.motor_rad[0] == self.motor_rad[1]:
            raise ValueError("closed and open must differ")
        return self

    def state_from_finger(self, travel_m: Value) -> Value:
        """The state column for a measured finger travel."""
        closed, opened = self.finger_m
        return (travel_m - closed) / (opened - closed)

    def finger_from_state(self, state: Value) -> Value:
        """The finger travel in metres that a state column stands for."""
        closed, opened = self.finger_m
        return closed + state * (opened - closed)

    def action_from_motor(self, angle_rad: Value) -> Value:
        """The action column for a motor angle."""
        closed, opened = self.motor_rad
        return (angle_rad - closed) / (opened - closed)

    def motor_from_action(self, action: Value) -> Value:
        """The motor angle in radians that an action column commands."""
        closed, opened = self.motor_rad
        return closed + action * (opened - closed)


def load_calibration(name_or_path: str) -> GripperCalibration:
    """The preset `interbotix` or `stanford`, or the user's own YAML file."""
    return validate(GripperCalibration, name_or_path, name_or_path)
