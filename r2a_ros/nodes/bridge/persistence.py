"""Carries a fault and the grippers' loads over a restart of the bridge, in a small file."""

import os
import time
from pathlib import Path

import pydantic

from r2a_ros.config import Settings
from r2a_ros.control.controller import Controller
from r2a_ros.errors import ConfigError
from r2a_ros.launcher import network
from r2a_ros.messages import Hold, Reason
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.worker import Worker
from r2a_ros.robot.rig import Rig

DISCOVERY_S = 5.0
"""How long a bridge that finds a fault listens for nodes of the stack that it happened in."""


class SavedState(Settings):
    """`instances` are the stack's processes by node name, and `grips` each holding gripper's command and opening."""

    fault: tuple[Reason, str] | None = None
    instances: dict[str, int] = pydantic.Field(default_factory=dict)
    grips: dict[str, tuple[float, float]] = pydantic.Field(default_factory=dict)


def ros_home() -> Path:
    """The folder for what ROS keeps between runs."""
    return Path(os.environ.get("ROS_HOME", "~/.ros")).expanduser()


class Persistence:
    """A fault comes back if any process of its stack still runs, so a fresh launch starts clean.

    A grip comes back in any stack whose fingers still stand as they did, because the motors outlive the stack.
    """

    def __init__(self, node: StackNode, rig: Rig, controller: Controller) -> None:
        self._controller, self._logger = controller, node.get_logger()
        arms = "".join(sorted(wiring.namespace for wiring in rig.arms.values())).replace("/", "-")
        self._file = ros_home() / "r2a_state" / f"{network.domain()}-{rig.driver}{arms}.json"
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.touch()
            self._saved = SavedState.model_validate_json(self._file.read_bytes() or "{}")
        except OSError as error:
            raise ConfigError(
                f"Cannot use {self._file}: {error.strerror}. Set ROS_HOME to a folder of yours."
            ) from None
        except pydantic.ValidationError:
            raise ConfigError(f"{self._file} is damaged. Empty the grippers, and delete it.") from None
        self._earlier = self._saved if self._saved.fault else None
        self._grips = self._saved.grips
        self._instances: dict[str, int] = {}
        self._deadline = time.monotonic() + DISCOVERY_S
        self._worker = Worker()
        node.resources.callback(self._close)
        self.hear(node.get_name(), node.instance)

    @property
    def obstacle(self) -> str:
        """Why nothing may move yet, while it is not known whether an earlier fault still stands."""
        unheard = self._earlier and self._earlier.instances.keys() - self._instances.keys()
        undecided = unheard and time.monotonic() < self._deadline
        return "The last bridge ended with a fault. Listening for whether its stack still runs." if undecided else ""

    def hear(self, node: str, instance: int) -> None:
        """Takes a heartbeat."""
        self._instances[node] = instance
        if (earlier := self._earlier) and earlier.fault and earlier.instances.get(node) == instance:
            self._earlier = None
            self._controller.hold(Hold(*earlier.fault))

    def forget_fault(self) -> None:
        """Call on a reset."""
        self._earlier = None

    def restore_grips(self) -> None:
        """Call before every tick. The grips are taken on once every arm has been measured."""
        watchdog = self._controller.watchdog
        if self._grips and not self._controller.settings.dry_run and min(watchdog.joint_times.values()) > 0:
            self._controller.synchronizer.grips.restore(self._grips, watchdog.pose)
            self._grips = {}

    def save(self) -> None:
        """Has any change written, without waiting for the disk."""
        if (state := self._state()) != self._saved:
            self._saved = state
            self._worker.submit(lambda: self._write(state))

    def _state(self) -> SavedState:
        held = self._controller.synchronizer.grips.held.items()
        grips = self._grips or {name: (round(command, 3), round(opening, 2)) for name, (command, opening) in held}
        if fault := self._controller.fault:
            return SavedState(fault=(fault.reason, fault.detail), instances=self._instances, grips=grips)
        return (self._earlier or SavedState()).model_copy(update={"grips": grips})

    def _write(self, state: SavedState) -> None:
        try:
            partial = self._file.with_suffix(".partial")
            partial.write_text(state.model_dump_json())
            partial.replace(self._file)
        except OSError as error:
            self._logger.error(f"A restarted bridge would not know of a stop or a held object: {error}")

    def _close(self) -> None:
        self._worker.close()
        self._write(self._state())
