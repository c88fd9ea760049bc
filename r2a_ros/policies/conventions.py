"""How a policy's inputs and outputs differ from the robot description's. See docs/policies.md."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt, PrivateAttr, field_validator, model_validator

from r2a_ros.config import Settings, find_config, read_yaml, share_path, validate
from r2a_ros.errors import ConfigError, unknown
from r2a_ros.robot.description import Robot
from r2a_ros.robot.gripper import GripperCalibration


class Units(Settings):
    """Two values of a column as the robot gives them, and the same two as the policy does."""

    robot: tuple[float, float]
    policy: tuple[float, float]

    @model_validator(mode="after")
    def _distinct(self) -> "Units":
        if self.robot[0] == self.robot[1] or self.policy[0] == self.policy[1]:
            raise ValueError("give two different values on each side, such as closed and open")
        return self


class Conventions(Settings):
    """A policy's names, orders and units. What is left out is as in the robot description."""

    cameras: dict[str, str] | None = None
    optional_cameras: tuple[str, ...] = ()
    image_size: tuple[PositiveInt, PositiveInt] | None = None
    resize: Literal["pad", "stretch"] = "pad"
    colours: Literal["rgb", "bgr"] = "rgb"
    state: tuple[str, ...] | None = None
    action: tuple[str, ...] | None = None
    gripper: Literal["robot"] | GripperCalibration | None = None
    robot_gripper: GripperCalibration | None = None
    state_units: dict[str, Units] = Field(default_factory=dict)
    action_units: dict[str, Units] = Field(default_factory=dict)
    timeout_s: float = Field(default=10.0, gt=0, le=3600)
    first_timeout_s: float = Field(default=120.0, gt=0, le=3600)
    # openpi
    state_key: str = "state"
    images_key: str | None = "images"
    channels_first: bool = True
    # GR00T
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    # LeRobot
    device: str | None = None
    masked_cameras: tuple[str, ...] = ()

    _stated: frozenset[str] = PrivateAttr(default=frozenset())

    @field_validator("gripper", mode="plain")
    @classmethod
    def _own_or_calibration(cls, value: Any) -> Any:
        return value if value in ("robot", None) else GripperCalibration.model_validate(value)

    @model_validator(mode="after")
    def _consistent(self) -> "Conventions":
        if self.cameras and len(set(self.cameras.values())) < len(self.cameras):
            raise ValueError("cameras gives two cameras one name; give each its own")
        if self.image_size and max(self.image_size) > 4096:
            raise ValueError("image_size is height and width in pixels, at most 4096")
        return self

    @property
    def stated(self) -> frozenset[str]:
        """The keys that the user's own config gives, as opposed to a preset or a default."""
        return self._stated

    @property
    def required_cameras(self) -> list[str]:
        """The robot's cameras that the policy is known to need."""
        return [name for name in self.cameras or () if name not in self.optional_cameras]


def load_conventions(kind: str, robot: Robot, config: str | Path | None = None) -> Conventions:
    """The first preset for this `kind` of policy that fits the robot, overlaid with the keys of `config`."""
    presets = (read_yaml(path) for path in sorted(share_path("config", "policies").glob(f"{kind}_*.yaml")))
    content = next((preset for preset in presets if _fits(Conventions(**preset), robot)), {})
    source: object = f"the default {kind} preset, with a policy config"
    own = {}
    if config:
        source = find_config("policy config", config, "policies")
        own = read_yaml(source)
    conventions = validate(Conventions, content | own, source)
    conventions._stated = frozenset(own)
    try:
        _check_names(conventions, robot)
    except ConfigError as error:
        raise ConfigError(f"Correct {source}: {error}") from None
    return conventions


def ask(problem: str, statement: str) -> ConfigError:
    """The error for a convention that only the user knows, with the lines that would settle it."""
    lines = statement.replace("\n", "\n    ")
    return ConfigError(
        f"{problem} Say which holds in a YAML policy config, given as policy_config:=FILE or --policy-config FILE:"
        f"\n    {lines}"
    )


def _fits(conventions: Conventions, robot: Robot) -> bool:
    return set(conventions.required_cameras) <= set(robot.cameras)


def _check_names(conventions: Conventions, robot: Robot) -> None:
    actions = robot.action + robot.base
    for kind, names, choices in (
        ("camera", conventions.required_cameras, robot.cameras),
        ("state column", [*(conventions.state or ()), *conventions.state_units], robot.state),
        ("action column", conventions.action_units, actions),
        ("column", sum(conventions.groups.values(), ()), dict.fromkeys(robot.state + actions)),
    ):
        for name in names:
            if name not in choices:
                raise unknown(kind, name, choices)
    if isinstance(conventions.gripper, GripperCalibration) and robot.action_space != "joint":
        raise ConfigError(f"gripper is for ALOHA's grippers. For {robot.name}, give state_units and action_units.")
    if conventions.state is not None and not 0 < len(set(conventions.state)) == len(conventions.state):
        raise ConfigError("state must name at least one column, and none twice.")
    if conventions.action is not None and sorted(conventions.action) != sorted(robot.action):
        raise ConfigError(f"action must name each of these once, in any order: {', '.join(robot.action)}.")
