"""What passes between the command loop and the three stages. Times are seconds on the bridge's clock."""

from dataclasses import dataclass
from enum import Enum

from r2a_ros.arrays import Floats
from r2a_ros.errors import BadChunkError, BlindCameraError


class Mode(str, Enum):
    """How much R2A does, from least to most."""

    OFF = "off"
    SHADOW = "shadow"
    CORRECT = "correct"


class Source(str, Enum):
    """Who makes a chunk."""

    POLICY = "policy"
    RETRIEVER = "retriever"
    RECTIFIER = "rectifier"


class Goal(str, Enum):
    """What an episode is for."""

    TASK = "task"
    START = "start"
    PARK = "park"
    RELEASE = "release"


class Phase(str, Enum):
    """What the bridge is doing. Only `moving` and `running` start motion."""

    IDLE = "idle"
    WARMING_UP = "warming_up"
    MOVING = "moving"
    RUNNING = "running"
    PAUSED = "paused"
    FAULT = "fault"


class Reason(str, Enum):
    """Why an episode ended."""

    DONE = "done"
    FINISHED = "finished"
    STALLED = "stalled"
    TIME_LIMIT = "time_limit"
    CANCELLED = "cancelled"
    REPLACED = "replaced"
    REFUSED = "refused"
    STOP_REQUESTED = "stop_requested"
    SHUTDOWN = "shutdown"
    STALE_JOINTS = "stale_joints"
    STALE_IMAGE = "stale_image"
    BLIND_CAMERA = "blind_camera"
    POLICY_FAILED = "policy_failed"
    RETRIEVER_FAILED = "retriever_failed"
    RECTIFIER_FAILED = "rectifier_failed"
    BAD_CHUNK = "bad_chunk"
    TRACKING_ERROR = "tracking_error"
    COLLISION = "collision"
    CLOCK_JUMP = "clock_jump"
    BRIDGE_STALLED = "bridge_stalled"
    SECOND_DRIVER = "second_driver"
    DRIVER_FAILED = "driver_failed"

    @property
    def is_fault(self) -> bool:
        """Whether only a reset allows motion again."""
        return self not in (
            Reason.DONE,
            *VERDICTS,
            Reason.TIME_LIMIT,
            Reason.CANCELLED,
            Reason.REPLACED,
            Reason.REFUSED,
        )

    @staticmethod
    def failure_of(source: Source) -> "Reason":
        """The reason for a source that is dead, hung or reports an error."""
        return Reason(f"{source.value}_failed")


VERDICTS = {
    Reason.FINISHED: "The motion ended as the demonstrations do. If the task is done, `r2a robot finish` records that.",
    Reason.STALLED: "The policy stood still for longer than any demonstration, and seems not to have done the task.",
}
"""The reasons for which the retriever may end an episode."""

EXACT_FAILURES: dict[type[Exception], Reason] = {BlindCameraError: Reason.BLIND_CAMERA, BadChunkError: Reason.BAD_CHUNK}
"""The errors of a stage that are not its own failure, and the reasons that they give."""


@dataclass(frozen=True)
class Hold:
    """A reason to stop, and a sentence for the operator."""

    reason: Reason
    detail: str


@dataclass(frozen=True)
class Match:
    """How an instruction compares with a model's tasks: a probability for each, and a familiarity from 0 to 1.

    `wording` is the demonstrated instruction that surely means the same, or empty if none does.
    """

    tasks: Floats
    familiarity: float
    wording: str = ""

    @property
    def likeliest(self) -> int:
        """The number of the likeliest task."""
        return int(self.tasks.argmax())


@dataclass(frozen=True)
class Chunk:
    """Actions (H, D) that answer the request stamped `stamp`, or the `error` that came in their place.

    A `verdict`, one of VERDICTS, ends the episode. Beside an error, it may give a more exact reason for the hold.
    A policy's chunk also tells the instruction's `match`, and what was `aligned` in its observation.
    """

    episode: int
    stamp: float
    source: Source
    actions: Floats
    period_s: float
    names: tuple[str, ...]
    error: str = ""
    verdict: str = ""
    match: Match | None = None
    aligned: tuple[str, ...] = ()


@dataclass(frozen=True)
class Query:
    """Asks the policy for a chunk. The answer to a `warm_up` query is checked and thrown away.

    `states` (N, S) and `commands` (N, A) are the steps since the last query, at the demonstrations' rate.
    The last state is the one of the observation.
    """

    episode: int
    stamp: float
    instruction: str
    mode: Mode
    warm_up: bool
    states: Floats
    commands: Floats


@dataclass(frozen=True)
class PathQuery:
    """Asks the rectifier for a path from the last `command` (A,), in a measured `state` (S,).

    The command is empty where none is known. An empty answer means that no move is needed.
    """

    episode: int
    stamp: float
    instruction: str
    goal: Goal
    state: Floats
    command: Floats


@dataclass(frozen=True)
class Command:
    """A pose (A,) for the arms and grippers, and the base's forward and turning speed (2,)."""

    pose: Floats
    base: Floats


@dataclass(frozen=True)
class Tick:
    """What to send after one step. There is no command while the robot rests; its servos keep the last one."""

    command: Command | None = None
    query: Query | None = None
    path_query: PathQuery | None = None
