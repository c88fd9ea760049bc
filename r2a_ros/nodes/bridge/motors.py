"""The bridge's exclusive use of the motors, or its abstention from them in a dry run."""

import errno
import socket

from r2a_ros.errors import RobotError
from r2a_ros.launcher import network
from r2a_ros.messages import Command, Hold, Reason
from r2a_ros.nodes.drivers import Driver
from r2a_ros.nodes.lifecycle import StackNode


class Motors:
    """Locks the arms against other bridges, and connects the driver unless the run is dry.

    Every call that could move the robot passes through here, so no driver needs to know of dry runs.
    """

    def __init__(self, node: StackNode, driver: Driver, dry_run: bool) -> None:
        for wiring in driver.rig.arms.values():
            node.resources.enter_context(_lock(wiring.namespace))
        self._node, self._rival = node, ""
        self._driver = None if dry_run else driver
        if self._driver:
            self._driver.connect(node)

    @property
    def obstacle(self) -> str:
        """Why no episode may start, or an empty string."""
        return self._rival or (self._driver.obstacle if self._driver else "")

    def watch(self, joints_age_s: float) -> None:
        """Call a few times a second while the bridge is active, with the age of the oldest joint state."""
        if driver := self._driver:
            self._rival = "" if driver.rig.simulated else driver.rival(self._node)
            driver.watch(joints_age_s)

    def check(self, in_episode: bool) -> Hold | None:
        """The hold that the driver's failure calls for, or a rival's presence during an episode."""
        if self._driver and self._driver.failure:
            return Hold(Reason.DRIVER_FAILED, self._driver.failure)
        return Hold(Reason.SECOND_DRIVER, self._rival) if self._rival and in_episode else None

    def reset(self) -> None:
        """Has the driver start the motors up again."""
        if self._driver:
            self._driver.reset()

    def send(self, command: Command, uses_base: bool) -> None:
        """Sends one command without waiting."""
        if self._driver:
            self._driver.send(command, uses_base)


def _lock(namespace: str) -> socket.socket:
    """A lock on one arm that the kernel releases when this process ends. Nothing listens on it."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0r2a/{network.domain()}{namespace}"[:100])
    except OSError as error:
        lock.close()
        if error.errno != errno.EADDRINUSE:
            raise
        raise RobotError(f"Another bridge already drives {namespace}. Stop it first.") from None
    return lock
