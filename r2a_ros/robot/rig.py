"""How one physical or simulated robot is wired: its description, driver, topics and calibration."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator, model_validator

from r2a_ros.config import Settings, find_config, read_yaml, validate
from r2a_ros.errors import unknown
from r2a_ros.robot.description import Robot, load_robot
from r2a_ros.robot.driver_registry import DRIVERS
from r2a_ros.robot.gripper import GripperCalibration

RosName = Annotated[str, Field(pattern=r"^(/[A-Za-z_][A-Za-z0-9_]*)+$")]


class ArmWiring(Settings):
    """The namespace of one arm's driver, and its gripper's calibration."""

    namespace: RosName
    gripper: GripperCalibration


class CameraWiring(Settings):
    """One camera's topic. A reliable subscriber loses no frames, but hears no best-effort publisher."""

    topic: RosName
    compressed: bool = False
    reliable: bool = True


class Rig(Settings):
    """A rig. `arms` are keyed by the description's arm names, and `cameras` by the names that policies use."""

    robot: Robot
    driver: str
    arms: dict[str, ArmWiring]
    cameras: dict[str, CameraWiring] = Field(default_factory=dict)
    base_namespace: RosName | None = None

    @field_validator("driver")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in DRIVERS:  # As a ValueError, it is listed with the file's other mistakes.
            raise ValueError(str(unknown("driver", name, DRIVERS)))
        return name

    @model_validator(mode="after")
    def _can_be_driven(self) -> "Rig":
        robot = self.robot
        if set(self.arms) != {arm.name for arm in robot.arms}:
            raise ValueError(f"arms must list exactly the description's: {[arm.name for arm in robot.arms]}")
        if len({wiring.namespace for wiring in self.arms.values()}) < len(self.arms):
            raise ValueError("give each arm a namespace of its own")
        if not all(arm.model and arm.model.links and len(arm.grippers) == 1 for arm in robot.arms):
            raise ValueError("to be driven safely, each arm needs one gripper and a `model` with links")
        if robot.action_space != "joint" or not set(robot.state) == set(robot.action) == {
            *robot.joints,
            *robot.grippers,
        }:
            raise ValueError("the description's state and action must hold the arms' joints and grippers alone")
        return self

    @property
    def simulated(self) -> bool:
        """Whether sim_node stands in for the robot."""
        return self.driver == "sim"

    @property
    def driven_robot(self) -> Robot:
        """The description with this rig's cameras, and without a base unless the rig has one."""
        base = self.robot.base if self.base_namespace else ()
        return self.robot.model_copy(update={"base": base, "cameras": tuple(self.cameras)})


def load_rig(name_or_path: str | Path) -> Rig:
    """A shipped rig by name, or the user's own file, whose `robot` may be a path relative to that file."""
    path = find_config("robot", name_or_path, "rigs")
    content = read_yaml(path)
    if isinstance(name := content.get("robot"), str):
        content["robot"] = load_robot(path.parent / name if name.endswith((".yaml", ".yml")) else name)
    return validate(Rig, content, path)
