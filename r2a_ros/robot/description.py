"""What a robot's state and action vectors mean, and optionally the shape of its arms.

Lengths are in metres and angles in radians. The world frame has x forward, y left and z up.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from r2a_ros.arrays import Indices
from r2a_ros.config import Settings, find_config, read_yaml, validate

Vector3 = tuple[float, float, float]


class Joint(Settings):
    """A revolute joint, at `offset` in its parent's frame, which is unrotated at zero."""

    name: str
    axis: Literal["x", "y", "z"]
    offset: Vector3
    lower: float
    upper: float
    max_velocity: PositiveFloat
    max_acceleration: PositiveFloat

    @model_validator(mode="after")
    def _ordered(self) -> "Joint":
        if self.lower >= self.upper:
            raise ValueError("lower must be below upper")
        return self


class Link(Settings):
    """Spheres (x, y, z, radius) that cover one link, in the frame of joint `frame`; 0 is the mount.

    A finger's spheres move by `opening` as the gripper goes from closed to open.
    """

    name: str
    frame: int = Field(ge=0)
    spheres: tuple[tuple[float, float, float, PositiveFloat], ...] = Field(min_length=1)
    opening: Vector3 | None = None


class ArmModel(Settings):
    """The kinematics, limits and collision shape of one kind of arm."""

    joints: tuple[Joint, ...] = Field(min_length=1)
    tool: Vector3
    start: tuple[float, ...]
    park: tuple[float, ...]
    links: tuple[Link, ...] = ()
    self_collisions: tuple[tuple[str, str], ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> "ArmModel":
        if not len(self.start) == len(self.park) == len(self.joints):
            raise ValueError("start and park need one value for each joint")
        if any(link.frame > len(self.joints) for link in self.links):
            raise ValueError("a link's frame must be a joint's number, or 0 for the mount")
        named = {name for pair in self.self_collisions for name in pair}
        if missing := named - {link.name for link in self.links}:
            raise ValueError(f"self_collisions names links that are not listed: {sorted(missing)}")
        return self


class Arm(Settings):
    """One arm: its columns in the vectors, and where it stands.

    R2A corrects `joints` and never `grippers`. Without a `model`, training and `Corrector` still work,
    but nothing can check limits or collisions, so the bridge refuses the robot.
    """

    name: str
    joints: tuple[str, ...] = Field(min_length=1)
    grippers: tuple[str, ...] = ()
    model: ArmModel | None = None
    position: Vector3 = (0.0, 0.0, 0.0)
    yaw: float = 0.0

    @field_validator("model", mode="before")
    @classmethod
    def _by_name(cls, model: Any) -> Any:
        return read_yaml(find_config("arm model", model, "arms")) if isinstance(model, str) else model

    @model_validator(mode="after")
    def _matches_model(self) -> "Arm":
        if self.model and len(self.model.joints) != len(self.joints):
            raise ValueError(f"the model has {len(self.model.joints)} joints; list as many under joints")
        return self


class Box(Settings):
    """An axis-aligned region of the world that the arms must stay out of."""

    name: str
    lower: Vector3
    upper: Vector3

    @model_validator(mode="after")
    def _ordered(self) -> "Box":
        if any(low >= high for low, high in zip(self.lower, self.upper, strict=True)):
            raise ValueError("each coordinate of lower must be below that of upper")
        return self


class Robot(Settings):
    """A robot description.

    `state` and `action` name the columns of the two vectors, in order. Each arm's joints and grippers
    appear in both, in the same units; other columns pass through untouched. An action may carry the
    `base` columns after its own. `fps` is the rate of demonstrations that do not store theirs.
    `clutter_height` is how far things on the table may reach above it; planned moves stay over that.
    """

    name: str
    fps: PositiveFloat
    state: tuple[str, ...]
    action: tuple[str, ...]
    base: tuple[str, ...] = ()
    arms: tuple[Arm, ...] = Field(min_length=1)
    action_space: Literal["joint", "end_effector_delta"] = "joint"
    cameras: tuple[str, ...] = ()
    table_height: float = 0.0
    clutter_height: float = Field(default=0.15, ge=0)
    keep_out: tuple[Box, ...] = ()

    @model_validator(mode="after")
    def _columns_exist(self) -> "Robot":
        used = [name for arm in self.arms for name in arm.joints + arm.grippers]
        for key, names in (("state", self.state), ("action", self.action + self.base), ("arms", used)):
            if len(set(names)) != len(names):
                raise ValueError(f"{key} names a column twice; give each its own name")
            if missing := [name for name in used if name not in names]:
                raise ValueError(f"the arms use {missing}; list them under {key} too")
        return self

    @property
    def joints(self) -> tuple[str, ...]:
        """Every arm's joints, arm by arm."""
        return tuple(name for arm in self.arms for name in arm.joints)

    @property
    def grippers(self) -> tuple[str, ...]:
        """Every arm's grippers, arm by arm."""
        return tuple(name for arm in self.arms for name in arm.grippers)

    @property
    def has_geometry(self) -> bool:
        """Whether limits and collisions can be checked."""
        return all(arm.model for arm in self.arms)

    def state_index(self, names: Iterable[str]) -> Indices:
        """Where the named columns are in a state."""
        return np.array([self.state.index(name) for name in names], dtype=np.intp)

    def action_index(self, names: Iterable[str]) -> Indices:
        """Where the named columns are in an action."""
        return np.array([self.action.index(name) for name in names], dtype=np.intp)


def load_robot(name_or_path: str | Path) -> Robot:
    """A shipped description by name, or the user's own from a YAML file."""
    path = find_config("robot", name_or_path, "robots")
    return validate(Robot, read_yaml(path), path)
