"""Every parameter of the stack, declared once: its type, default, range and meaning.

Each is a launch argument of the same name. The launch file, `r2a up`, the nodes and docs/reference.md read these.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, TypeVar, get_args

import pydantic
from pydantic import Field
from pydantic.fields import FieldInfo

from r2a_ros.config import Settings
from r2a_ros.errors import ConfigError, unknown
from r2a_ros.messages import Mode


def _ranged(default: float, lowest: float, highest: float, description: str) -> Any:
    return Field(default, ge=lowest, le=highest, description=description)


class RigParameters(Settings):
    """Which robot."""

    robot: str = Field(
        default="sim", description="The rig to drive; a name in config/rigs or the path of your own file."
    )


class StackParameters(RigParameters):
    """What every stage and the bridge must agree on."""

    model: str = Field(
        default="",
        description="The R2A model's folder. Required on hardware unless mode is off; in simulation it defaults to "
        "the shipped one.",
    )
    mode: Mode = Field(
        default=Mode.CORRECT,
        description="`shadow` runs the policy uncorrected and publishes what R2A would have done; `off` leaves R2A "
        "out.",
    )


class BagParameter(Settings):
    """Whether a bag stands in for the robot."""

    bag: str = Field(
        default="",
        description="A bag to play in place of the robot, as a dry run. Its own robot, model and policy become the "
        "defaults.",
    )


class ImageTimeout(Settings):
    """How long a camera may take over a picture."""

    image_timeout_s: float = _ranged(0.5, 0.02, 5, "An older image causes a hold.")


class PolicySettings(ImageTimeout):
    """The policy stage's settings."""

    policy: str = Field(
        default="", description="The frozen policy's URL. Required on hardware; in simulation it defaults to `demo`."
    )
    policy_config: str = Field(
        default="", description="The policy's conventions; a name in config/policies or the path of your own file."
    )
    policy_rate_hz: float = _ranged(
        0.0, 0, 1000, "Steps per second in the policy's chunks; 0 takes the rate of the demonstrations."
    )
    align: bool = Field(
        default=True, description="Whether a moved camera, other light and rewording are undone for the policy."
    )


class CorrectionSettings(Settings):
    """The correction stage's settings."""

    max_gate: float = _ranged(
        1.0, 0, 1, "The cap on the gate, which is how far a chunk is pulled towards the demonstrations; 0 blends none."
    )
    retry: bool = Field(default=True, description="Whether an arm that has missed a grasp tries again nearby.")
    auto_end: bool = Field(default=True, description="Whether an episode ends once the policy has finished or stalled.")


class ControlSettings(ImageTimeout):
    """The command loop's settings."""

    dry_run: bool = Field(default=False, description="Run everything, but send nothing to the motors.")
    speed: float = _ranged(
        1.0, 0.05, 1, "Plays every motion at this share of its speed, and lowers the arms' velocity limits to match."
    )
    episode_timeout_s: float = _ranged(
        20.0, 0.1, 3600, "How long a task runs at full speed when its goal gives no limit."
    )
    command_rate_hz: float = _ranged(50.0, 25, 100, "Commands per second. The simulation takes 50 at most.")
    query_period_s: float = _ranged(
        0.5, 0.02, 10, "The longest time between observations. A slow policy or a short chunk is asked sooner."
    )
    joint_timeout_s: float = _ranged(0.1, 0.02, 1, "Older joint states cause a hold.")
    reply_timeout_s: float = _ranged(
        2.0, 0.1, 60, "A policy, retriever or rectifier that takes longer to answer causes a hold."
    )
    warm_up_timeout_s: float = _ranged(
        120.0, 0.1, 1800, "The same for each episode's first call, during which nothing moves."
    )
    node_timeout_s: float = _ranged(1.0, 0.5, 60, "A node that is silent for longer causes a hold.")
    tracking_error_rad: float = _ranged(0.3, 0.01, 1.5, "A joint that is further from its command than this...")
    tracking_timeout_s: float = _ranged(0.3, 0.02, 5, "...for longer than this causes a hold.")
    base_speed_m_s: float = _ranged(0.5, 0.01, 1, "The base's forward speed limit.")
    base_turn_rad_s: float = _ranged(0.8, 0.01, 1, "The base's turning speed limit.")

    @property
    def period_s(self) -> float:
        """The time between commands."""
        return 1 / self.command_rate_hz


class VlaParameters(BagParameter, PolicySettings, StackParameters):
    """vla_node's."""


class RetrieverParameters(CorrectionSettings, StackParameters):
    """retriever_node's."""


class BridgeParameters(BagParameter, ControlSettings, StackParameters):
    """bridge_node's."""

    record: str = Field(default="", description="A new folder to record a bag into.")


class SimParameters(RigParameters):
    """sim_node's."""

    task: str = Field(default="banana_to_pot", description="The task of the first simulated scene.")
    seed: int = _ranged(0, 0, 2**31 - 1, "The seed of the first simulated scene.")
    shift: str = Field(default="none", description="How the first simulated scene differs from the demonstrations.")
    strength: int = _ranged(3, 1, 5, "How strong that shift is.")
    camera_rate_hz: float = _ranged(10.0, 2.5, 50, "Frames per simulated second from each simulated camera.")


class PlayerParameters(BagParameter, RigParameters):
    """player_node's."""

    rate: float = _ranged(1.0, 0.05, 10, "The top speed at which the bag is played.")
    loop: bool = Field(default=False, description="Play the bag again and again.")
    instruction: str = Field(
        default="", description="The task to run while the bag plays; by default, the recorded ones."
    )


class LaunchArguments(PlayerParameters, SimParameters, BridgeParameters, RetrieverParameters, VlaParameters):
    """Every node's parameters, and the two that only launching takes."""

    network: Literal["local", "lab"] = Field(
        default="local",
        description="`lab` opens the stack, without authentication, to everyone on the network, and sends images as "
        "JPEG.",
    )
    nodes: str = Field(
        default="",
        description="The nodes to start here, separated by commas; empty starts all. For two machines, or to restart "
        "one node.",
    )


NODES: dict[str, type[Settings]] = {
    "sim_node": SimParameters,
    "player_node": PlayerParameters,
    "vla_node": VlaParameters,
    "rectifier_node": StackParameters,
    "retriever_node": RetrieverParameters,
    "bridge_node": BridgeParameters,
}

S = TypeVar("S", bound=Settings)


def parse(schema: type[S], given: Mapping[str, Any]) -> S:
    """The defaults with the given values, which are checked and converted from text. Raises ConfigError."""
    for name in given.keys() - schema.model_fields.keys():
        raise unknown("parameter", name, schema.model_fields)
    try:
        return schema.model_validate(given)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        name, value = str(problem["loc"][0]), problem["input"]
        field = schema.model_fields[name]
        if choices := _choices(field):
            raise unknown(name, str(value), choices) from None
        remedy = f"Choose from {allowed(field)}" if field.metadata else problem["msg"]
        raise ConfigError(f"{name} cannot be {value!r}. {remedy}.") from None


def select(schema: type[S], values: Settings | Mapping[str, Any]) -> S:
    """Those of the values that belong to `schema`."""
    return parse(schema, {name: value for name, value in dict(values).items() if name in schema.model_fields})


def defaults(schema: type[Settings]) -> dict[str, bool | int | float | str]:
    """Each parameter's default, as ROS and the command line give values."""
    return schema().model_dump(mode="json")


def allowed(field: FieldInfo) -> str:
    """A parameter's choices or range in words; empty if it has neither."""
    bounds = [getattr(each, name) for name in ("ge", "le") for each in field.metadata if hasattr(each, name)]
    return ", ".join(_choices(field)) or " to ".join(f"{bound:.10g}" for bound in bounds)


def _choices(field: FieldInfo) -> list[str]:
    kind = field.annotation
    return [each.value for each in kind] if isinstance(kind, type) and issubclass(kind, Enum) else list(get_args(kind))
