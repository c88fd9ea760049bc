"""What the demonstrations show about the grippers: the grasps that a task needs, and when fingers may hold something.

Arrays are over `robot.grippers`. Distances are shares of `travel`, the range of the demonstrated commands.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.robot.description import Robot

OPERATED = 0.25
"""A gripper whose commands span less than this takes no part in a task."""
HELD = 0.2
"""Fingers that stay this far from their command are surely on an object, and at half as far they may be."""
HOLD_S = 0.2
"""A shorter stretch is fingers on their way."""
QUORUM = 0.1
"""What this share of a task's demonstrations does is a way to do the task. Anything rarer may be a slip."""
EMPTY = 0.15
"""Fingers are empty once they have closed to within this share of the narrowest demonstrated hold."""
FAMILIAR = 0.25
"""A gripper this near to a demonstrated start needs no move."""


class Stretch(NamedTuple):
    """A time for which one gripper's command stays on one side, with the medians of the command and the fingers."""

    is_high: bool
    steps: int
    command: float
    measured: float


def _stretches(measured: Floats, commands: Floats, middle: float) -> Iterator[Stretch]:
    """Cuts one gripper's values (T,) wherever its command crosses `middle`."""
    cuts = np.flatnonzero(np.diff(commands > middle)) + 1
    for read, sent in zip(np.split(measured, cuts), np.split(commands, cuts), strict=True):
        yield Stretch(bool(sent[0] > middle), len(sent), float(np.median(sent)), float(np.median(read)))


def _columns(robot: Robot, demo: Demonstration) -> tuple[Floats, Floats]:
    return demo.states[:, robot.state_index(robot.grippers)], demo.actions[:, robot.action_index(robot.grippers)]


class GraspSequence:
    """How often each gripper closes, opens and holds in one task's demonstrations, and how it ends."""

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration], travel: float) -> None:
        self._travel, self._hold_steps = travel, HOLD_S * demonstrations[0].fps
        runs = [_columns(robot, demo) for demo in demonstrations]
        commands = np.concatenate([sent for _, sent in runs])
        self._operated = np.flatnonzero(np.ptp(commands, axis=0) > OPERATED * travel)
        self._middle = (commands.min(0) + commands.max(0)) / 2
        self._counts = np.array([self._count(*run, HELD) for run in runs])

    def is_complete(self, measured: Floats, commands: Floats) -> bool:
        """Whether an episode's grippers (T, G) have made every grasp and release of enough demonstrations."""
        counts = self._count(measured, commands, HELD / 2)
        matches = (counts >= self._counts).all((1, 2)) & (counts[:, 0] == self._counts[..., 0]).all(1)
        return bool(matches.sum() >= math.ceil(QUORUM * len(matches)))

    def _count(self, measured: Floats, commands: Floats, gap: float) -> Floats:
        """For each operated gripper: the side that it ends on, its changes of side, and its holds."""
        counts = np.zeros((len(self._operated), 3))
        for row, column in zip(counts, self._operated, strict=True):
            stretches = list(_stretches(measured[:, column], commands[:, column], self._middle[column]))
            lasting = (each for each in stretches if each.steps >= self._hold_steps)
            holds = sum(abs(each.measured - each.command) > gap * self._travel for each in lasting)
            row[:] = stretches[-1].is_high, len(stretches) - 1, holds
        return counts


class GripDetector:
    """Tells from the fingers' width whether a gripper may hold something, by the holds of every demonstrated task.

    A robot with geometry closes towards 0. Any other is taken to start its demonstrations open.
    """

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration], travel: float) -> None:
        self._travel = travel
        runs = [_columns(robot, demo) for demo in demonstrations]
        commands = np.concatenate([sent for _, sent in runs])
        middle, first = (commands.min(0) + commands.max(0)) / 2, np.median([sent[0] for _, sent in runs], axis=0)
        self._opening = np.where(robot.has_geometry | (first >= middle), 1, -1)
        """The sign of the direction in which each gripper opens. The arrays below are multiplied by it."""
        self._middle = middle * self._opening
        self._squeeze, self._narrowest, self._widest = np.full((3, len(middle)), np.nan)
        for column in np.flatnonzero(np.ptp(commands, axis=0) > OPERATED * travel):
            by_task: dict[str, list[Stretch]] = defaultdict(list)
            for demo, run in zip(demonstrations, runs, strict=True):
                read, sent = (values[:, column] * self._opening[column] for values in run)
                closed = [each for each in _stretches(read, sent, self._middle[column]) if not each.is_high]
                by_task[demo.instruction] += closed
            widths = [[each.measured for each in closed] for closed in by_task.values() if closed]
            self._squeeze[column] = np.median([each.command for closed in by_task.values() for each in closed])
            self._narrowest[column] = min(np.quantile(each, QUORUM) for each in widths)
            self._widest[column] = max(map(max, widths))

    def grips(self, measured: Floats, command: Floats | None, starts: Floats) -> Floats:
        """The command (G,) that keeps each gripper's possible load, or NaN for a gripper that is free to move.

        `starts` (N, G) are the demonstrated first values. Without the last `command`, a width that could be a hold
        counts as one, and gets the demonstrations' squeeze: asking for the measured width would let go.
        """
        width, travel = measured * self._opening, self._travel
        closed_by = (starts * self._opening).min(0) - width
        tells = self._narrowest - self._squeeze > HELD * travel
        if command is not None:
            sent = command * self._opening
            too_thin_to_feel = ~tells & (sent <= self._middle) & (closed_by > FAMILIAR * travel)
            return np.where((width - sent > HELD / 2 * travel) | too_thin_to_feel, command, np.nan)
        empty = tells & (width < self._squeeze + EMPTY * (self._narrowest - self._squeeze))
        like_a_hold = tells & (closed_by > 0) & (width < self._widest + HELD / 4 * travel)
        may_hold = ~empty & ((closed_by > FAMILIAR * travel) | like_a_hold)
        return np.where(may_hold, np.fmin(self._squeeze, width) * self._opening, np.nan)
