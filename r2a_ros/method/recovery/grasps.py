"""What the demonstrations of one task show about grasps: where they are made, and how a good one reads."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.recovery.hand import Hand
from r2a_ros.method.recovery.tuning import RECOVERY
from r2a_ros.method.tuning import GRIPPERS
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import model_of


@dataclass(frozen=True)
class DemonstratedGrasps:
    """One hand's grasps of one kind: from above, or out of the hand `giver`. Lengths are in widths.

    Each has a motion (T, J + 1), from a width before it until a width after it or until the giver lets go. `positions`
    (N, 3) are the tool's as it closes. `squeeze` is the usual command while holding, and `narrowest_hold` the least
    that the fingers then read. `rise` is the most that the tool stood above its command on closing, `max_count` the
    most such grasps in one demonstration, and `top_speeds` (J + 1,) are per step.
    """

    hand: Hand
    giver: Hand | None
    motions: Sequence[Floats]
    positions: Floats
    squeeze: float
    narrowest_hold: float
    rise: float
    max_count: int
    top_speeds: Floats


def find_grasps(robot: Robot, demonstrations: Sequence[Demonstration]) -> list[DemonstratedGrasps]:
    """The grasps of each arm whose fingers clearly tell held from empty in these demonstrations, fumbles aside."""
    hands = [
        Hand(robot, arm)
        for arm in robot.arms
        if robot.has_geometry and len(arm.grippers) == 1 and any(link.opening for link in model_of(arm).links)
    ]
    kinds = [(hand, giver) for hand in hands for giver in (None, *hands) if giver is not hand]
    return [grasps for kind in kinds if (grasps := _grasps_of_kind(*kind, demonstrations))]


@dataclass(frozen=True)
class _Attempt:
    """One closing of a gripper, from step `closes` until `opens`. It had been open since `opened`.

    `command` is the usual command meanwhile, and `reading` the narrowest that the fingers read. `stopped` is whether
    something clearly kept them from their command throughout.
    """

    opened: int
    closes: int
    opens: int
    command: float
    reading: float
    stopped: bool


class _HandTrajectory:
    """One hand in one demonstration: its `actions`, the tool's `path`, and its `attempts` in order."""

    def __init__(self, hand: Hand, demo: Demonstration) -> None:
        self._demo = demo
        self.actions = demo.actions[:, hand.action_columns].astype(float)
        self.states = demo.states[:, hand.state_columns]
        self.path = hand.tool_positions(self.actions)
        self.attempts: list[_Attempt] = []
        is_closed = self.actions[:, -1] < GRIPPERS.closed_below
        edges = np.flatnonzero(np.diff(is_closed, prepend=False, append=False)).reshape(-1, 2)
        for opened, (closes, opens) in zip([0, *edges[:-1, 1]], edges, strict=False):
            commands, reading = self.actions[closes:opens, -1], float(self.states[closes:opens, -1].min())
            stopped = bool(reading - commands.min() >= GRIPPERS.hold_margin)
            self.attempts.append(_Attempt(opened, closes, opens, float(np.median(commands)), reading, stopped))

    def fumbles(self) -> set[_Attempt]:
        """The attempts that were given up near where they closed, and then repeated there until one held."""
        found: set[_Attempt] = set()
        for attempt, following in reversed(list(itertools.pairwise(self.attempts))):
            offsets = self.path[attempt.closes : attempt.opens + 1] - self.path[attempt.closes]
            airborne = offsets[-1, 2] > RECOVERY.airborne_height
            ranges = RECOVERY.raised_fumble_range if airborne else RECOVERY.fumble_range
            distance = np.linalg.norm(self.path[following.closes] - self.path[attempt.closes])
            repeated = distance < RECOVERY.same_object_distance
            if (np.abs(offsets) < ranges).all() and repeated and (following.stopped or following in found):
                found.add(attempt)
        return found

    def approach(self, attempt: _Attempt, giver: Hand | None) -> int | None:
        """The last step a width before the closing, or None unless the hand comes from above or to the giver."""
        position = self.path[attempt.closes]
        away = np.flatnonzero(np.linalg.norm(self.path[attempt.opened : attempt.closes] - position, axis=1) > 1)
        if not len(away):
            return None
        step = int(attempt.opened + away[-1])
        return step if giver or self.path[step, 2] > position[2] + RECOVERY.min_steepness else None

    def departure(self, attempt: _Attempt, giver: Hand | None) -> int | None:
        """The step at which the hand has lifted its object by a width, or the giver lets go of it. Otherwise None."""
        position, closed = self.path[attempt.closes], slice(attempt.closes, attempt.opens)
        if giver:
            given = self._demo.actions[closed, giver.action_columns]
            after = attempt.closes + np.flatnonzero(given[:, -1] >= GRIPPERS.closed_below)
            distance = np.linalg.norm(giver.tool_positions(given[:1]) - position)
            fits = given[0, -1] < GRIPPERS.closed_below and distance < RECOVERY.handover_distance
        else:
            after = attempt.closes + np.flatnonzero(np.linalg.norm(self.path[closed] - position, axis=1) > 1)
            fits = (self.path[after[:1], 2] > position[2] + RECOVERY.min_steepness).all()
        return int(after[0]) if len(after) and fits else None


def _grasps_of_kind(
    hand: Hand, giver: Hand | None, demonstrations: Sequence[Demonstration]
) -> DemonstratedGrasps | None:
    trajectories = [_HandTrajectory(hand, demo) for demo in demonstrations]
    fumbles = [trajectory.fumbles() for trajectory in trajectories]
    if sum(map(bool, fumbles)) > RECOVERY.routine_share * len(trajectories):
        fumbles = [set() for _ in trajectories]
    motions, positions, rises, owners, holds = [], [], [], [], []
    for number, (trajectory, fumbled) in enumerate(zip(trajectories, fumbles, strict=True)):
        approached = False
        for attempt in trajectory.attempts:
            # Only an empty fumble is left out, so a hand that ever pushes or carries something thin is not judged.
            if attempt.stopped or attempt not in fumbled:
                holds.append((attempt.command, attempt.reading))
            start = trajectory.approach(attempt, giver)
            approached |= start is not None
            if attempt in fumbled:
                continue
            if approached and (end := trajectory.departure(attempt, giver)) is not None:
                owners.append(number)
                # A grasp that follows straight on a fumble counts, but has no approach of its own to repeat.
                if start is not None:
                    motions.append(trajectory.actions[start : end + 1])
                    positions.append(trajectory.path[attempt.closes])
                    rises.append(hand.tool_positions(trajectory.states[attempt.closes, None])[0, 2] - positions[-1][2])
            approached = False
    if len(owners) < RECOVERY.min_grasps or not motions:
        return None
    squeeze, narrowest_hold = float(np.median(holds, axis=0)[0]), float(np.min(holds, axis=0)[1])
    if narrowest_hold - squeeze < GRIPPERS.hold_margin:
        return None
    velocities = (np.diff(each.actions, axis=0, prepend=each.actions[:1]) for each in trajectories)
    peak_speeds = np.array([np.abs(velocity).max(0) for velocity in velocities])
    top_speeds = np.full(len(hand.action_columns), np.median(peak_speeds[:, :-1].max(1)))
    top_speeds[-1] = np.median(peak_speeds[:, -1])
    max_count = int(np.bincount(owners).max())
    return DemonstratedGrasps(
        hand, giver, motions, np.array(positions), squeeze, narrowest_hold, max(rises), max_count, top_speeds
    )
