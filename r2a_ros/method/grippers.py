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
from r2a_ros.method.tuning import GRIPPERS
from r2a_ros.robot.description import Robot


class GripperPhase(NamedTuple):
    """A time for which one gripper's command stays on one side, with the medians of the command and the fingers."""

    is_high: bool
    steps: int
    command: float
    measured: float


def _phases(measured: Floats, commands: Floats, middle: float) -> Iterator[GripperPhase]:
    """Cuts one gripper's values (T,) wherever its command crosses `middle`."""
    cuts = np.flatnonzero(np.diff(commands > middle)) + 1
    for readings, sent in zip(np.split(measured, cuts), np.split(commands, cuts), strict=True):
        yield GripperPhase(bool(sent[0] > middle), len(sent), float(np.median(sent)), float(np.median(readings)))


def _columns(robot: Robot, demo: Demonstration) -> tuple[Floats, Floats]:
    return demo.states[:, robot.state_index(robot.grippers)], demo.actions[:, robot.action_index(robot.grippers)]


class GraspSequence:
    """How often each gripper closes, opens and holds in one task's demonstrations, and how it ends."""

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration], travel: float) -> None:
        self._travel, self._hold_steps = travel, GRIPPERS.hold_s * demonstrations[0].fps
        runs = [_columns(robot, demo) for demo in demonstrations]
        commands = np.concatenate([sent for _, sent in runs])
        self._operated = np.flatnonzero(np.ptp(commands, axis=0) > GRIPPERS.min_range * travel)
        self._middle = (commands.min(0) + commands.max(0)) / 2
        self._counts = np.array([self._count(*run, GRIPPERS.hold_margin) for run in runs])

    def is_complete(self, measured: Floats, commands: Floats) -> bool:
        """Whether an episode's grippers (T, G) have made every grasp and release of enough demonstrations."""
        counts = self._count(measured, commands, GRIPPERS.hold_margin / 2)
        matches = (counts >= self._counts).all((1, 2)) & (counts[:, 0] == self._counts[..., 0]).all(1)
        return bool(matches.sum() >= math.ceil(GRIPPERS.quorum * len(matches)))

    def _count(self, measured: Floats, commands: Floats, margin: float) -> Floats:
        """For each operated gripper: the side that it ends on, its changes of side, and its holds."""
        counts = np.zeros((len(self._operated), 3))
        for row, column in zip(counts, self._operated, strict=True):
            phases = list(_phases(measured[:, column], commands[:, column], self._middle[column]))
            lasting = (each for each in phases if each.steps >= self._hold_steps)
            holds = sum(abs(each.measured - each.command) > margin * self._travel for each in lasting)
            row[:] = phases[-1].is_high, len(phases) - 1, holds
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
        for column in np.flatnonzero(np.ptp(commands, axis=0) > GRIPPERS.min_range * travel):
            by_task: dict[str, list[GripperPhase]] = defaultdict(list)
            for demo, run in zip(demonstrations, runs, strict=True):
                readings, sent = (values[:, column] * self._opening[column] for values in run)
                closed = [each for each in _phases(readings, sent, self._middle[column]) if not each.is_high]
                by_task[demo.instruction] += closed
            widths = [[each.measured for each in closed] for closed in by_task.values() if closed]
            self._squeeze[column] = np.median([each.command for closed in by_task.values() for each in closed])
            self._narrowest[column] = min(np.quantile(each, GRIPPERS.quorum) for each in widths)
            self._widest[column] = max(map(max, widths))

    def grips(self, measured: Floats, command: Floats | None, starts: Floats) -> Floats:
        """The command (G,) that keeps each gripper's possible load, or NaN for a gripper that is free to move.

        `starts` (N, G) are the demonstrated first values. Without the last `command`, a width that could be a hold
        counts as one, and gets the demonstrations' squeeze: asking for the measured width would let go.
        """
        width, travel = measured * self._opening, self._travel
        closed_by = (starts * self._opening).min(0) - width
        unusually_closed = closed_by > GRIPPERS.start_tolerance * travel
        can_sense_hold = self._narrowest - self._squeeze > GRIPPERS.hold_margin * travel
        if command is not None:
            sent = command * self._opening
            too_thin_to_feel = ~can_sense_hold & (sent <= self._middle) & unusually_closed
            return np.where((width - sent > GRIPPERS.hold_margin / 2 * travel) | too_thin_to_feel, command, np.nan)
        empty = can_sense_hold & (width < self._squeeze + GRIPPERS.empty_share * (self._narrowest - self._squeeze))
        like_a_hold = can_sense_hold & (closed_by > 0) & (width < self._widest + GRIPPERS.hold_margin / 4 * travel)
        may_hold = ~empty & (unusually_closed | like_a_hold)
        return np.where(may_hold, np.fmin(self._squeeze, width) * self._opening, np.nan)
