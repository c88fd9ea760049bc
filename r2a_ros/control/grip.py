"""Knows which grippers hold something: their fingers stay open wider than they were told to."""

from collections.abc import Mapping

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.robot.description import Robot

HELD_OPENING = 0.1
"""In openings, from 0 closed to 1 open. Anything thinner cannot be told from an empty gripper."""
MOVED_OPENING = 0.1
"""Fingers that have opened by this much under the same command were moved by something else."""


class Grips:
    """Follows each gripper's command and measured opening, which are both in action units."""

    def __init__(self, robot: Robot) -> None:
        self._columns = dict(zip(robot.grippers, robot.action_index(robot.grippers).tolist(), strict=True))
        self._known: dict[str, tuple[float, float]] = {}

    @property
    def held(self) -> dict[str, tuple[float, float]]:
        """The command and the narrowest opening under it, for each gripper that holds something."""
        return {name: grip for name, grip in self._known.items() if grip[1] - grip[0] > HELD_OPENING}

    def sent(self, command: Floats, measured: Floats) -> None:
        """Notes a command that went to the motors."""
        self._known = {name: (float(command[at]), float(measured[at])) for name, at in self._columns.items()}

    def restore(self, held: Mapping[str, tuple[float, float]], measured: Floats) -> None:
        """Takes on the grips that an earlier bridge left, where the fingers still stand as they did."""
        for name in held.keys() & self._columns.keys():
            if abs(measured[self._columns[name]] - held[name][1]) < MOVED_OPENING:
                self._known[name] = held[name]

    def observe(self, measured: Floats) -> None:
        """Takes a measurement while no command is being sent."""
        for name, (command, narrowest) in list(self._known.items()):
            opening = float(measured[self._columns[name]])
            if opening > narrowest + MOVED_OPENING:
                del self._known[name]
            else:
                self._known[name] = command, min(narrowest, opening)

    def keep(self, pose: Floats) -> Floats:
        """`pose` with each holding gripper at its command, since asking for the measured opening would let go."""
        pose = np.array(pose)
        for name, (command, _) in self.held.items():
            pose[self._columns[name]] = command
        return pose
