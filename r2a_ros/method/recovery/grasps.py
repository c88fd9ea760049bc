"""What the demonstrations of one task show about grasps: where they are made, and how a good one reads."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.robot.description import Arm, Robot
from r2a_ros.robot.kinematics import Chain, model_of

CLOSING = 0.5
"""A gripper commanded below this opening, on the scale from 0 closed to 1 open, is grasping."""
SEPARATION = 0.2
"""How much wider than its command a gripper must stay, in every closing but a fumble, for a miss to be told."""
STEEP = 0.7
"""A grasp is from above if the hand is this much higher one width before it, and one width after."""
MEETING = 3.0
"""Hands within this many widths of each other can pass something."""
FEWEST_GRASPS = 5
IN_PLACE = 1.0
"""A hand that stays within this many widths of where it closed has carried nothing anywhere."""
RAISED = (2.0, 2.0, 3.0)
"""Nor has one that stays within this many in x, y and z, if it opens in the air, as on finding itself empty."""
IN_THE_AIR = 0.5
"""A hand is in the air from this many widths above where it closed."""
SAME_OBJECT = 3.0
"""A closing within this many widths of an abandoned one is another attempt at the same object."""
ROUTINE = 1 / 3
"""What looks like a fumble is a step of the task if more than this share of the demonstrations have one."""
NEWTON_STEPS = 4


class Hand:
    """One arm's action columns, and its geometry. Lengths are in *widths*: how far its fingers open."""

    def __init__(self, robot: Robot, arm: Arm) -> None:
        self._chain, self._model = Chain(arm), model_of(arm)
        self.columns = robot.action_index(arm.joints + arm.grippers)
        self.measured = robot.state_index(arm.joints + arm.grippers)
        self._openings = np.array([link.opening for link in self._model.links if link.opening])
        self._width = np.linalg.norm(self._openings, axis=1).sum()

    def places(self, poses: Floats) -> Floats:
        """The tool's positions (N, 3), for poses (N, J + 1) of the joints and the gripper."""
        return self._frames(poses)[..., 3]

    def heading(self, pose: Floats) -> float:
        """The angle about the vertical of the line along which the fingers close."""
        x, y, _ = self._frames(pose[None])[0, :, :3] @ self._openings[0]
        return float(np.arctan2(y, x))

    def shifted(self, poses: Floats, offset: Floats) -> Floats | None:
        """The poses with the tool moved by `offset` (3,) and turned as before, or None if out of reach."""
        wanted, poses = self._frames(poses), poses.copy()
        wanted[..., 3] += offset
        nudges = 1e-5 * np.eye(len(self.columns))[:-1]
        for _ in range(NEWTON_STEPS):
            frames = self._frames(poses)
            slopes = np.stack([(self._frames(poses + nudge) - frames).reshape(-1, 12) / 1e-5 for nudge in nudges], 2)
            poses[:, :-1] += (np.linalg.pinv(slopes) @ (wanted - frames).reshape(-1, 12, 1))[..., 0]
        lower, upper = np.array([(joint.lower, joint.upper) for joint in self._model.joints]).T
        inside = ((lower <= poses[:, :-1]) & (poses[:, :-1] <= upper)).all()
        return poses if inside and np.abs(self._frames(poses) - wanted).max() < 0.01 else None

    def _frames(self, poses: Floats) -> Floats:
        frames = self._chain.frames(poses[:, :-1])[:, -1, :3]
        frames[..., 3] = frames @ (*self._model.tool, 1.0) / self._width
        return frames


@dataclass(frozen=True)
class Grasps:
    """One hand's grasps of one kind: from above, or out of the hand `giver`.

    Each has a motion (T, J + 1), from a width before it until a width after it or until the giver lets go, and
    the place where it closes. `squeeze` is the usual command while holding, and `held` the narrowest that the
    fingers then read. `rise` is the most that the tool stood above its command on closing, `most` the most such
    grasps in one demonstration, and `speeds` (J + 1,) the usual top speeds, for each step.
    """

    hand: Hand
    giver: Hand | None
    motions: Sequence[Floats]
    places: Floats
    squeeze: float
    held: float
    rise: float
    most: int
    speeds: Floats


def find_grasps(robot: Robot, demonstrations: Sequence[Demonstration]) -> list[Grasps]:
    """The grasps of each arm whose fingers clearly tell held from empty in these demonstrations, fumbles aside."""
    hands = [
        Hand(robot, arm)
        for arm in robot.arms
        if robot.has_geometry and len(arm.grippers) == 1 and any(link.opening for link in model_of(arm).links)
    ]
    kinds = [(hand, giver) for hand in hands for giver in (None, *hands) if giver is not hand]
    return [grasps for kind in kinds if (grasps := _study(*kind, demonstrations))]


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


class _Track:
    """One hand in one demonstration: its `actions`, the tool's `path`, and its `attempts` in order."""

    def __init__(self, hand: Hand, demo: Demonstration) -> None:
        self._demo = demo
        self.actions, self.states = demo.actions[:, hand.columns].astype(float), demo.states[:, hand.measured]
        self.path = hand.places(self.actions)
        self.attempts: list[_Attempt] = []
        edges = np.flatnonzero(np.diff(self.actions[:, -1] < CLOSING, prepend=False, append=False)).reshape(-1, 2)
        for opened, (closes, opens) in zip([0, *edges[:-1, 1]], edges, strict=False):
            commands, reading = self.actions[closes:opens, -1], float(self.states[closes:opens, -1].min())
            stopped = bool(reading - commands.min() >= SEPARATION)
            self.attempts.append(_Attempt(opened, closes, opens, float(np.median(commands)), reading, stopped))

    def fumbles(self) -> set[_Attempt]:
        """The attempts that were given up near where they closed, and then repeated there until one held."""
        found: set[_Attempt] = set()
        for attempt, following in reversed(list(itertools.pairwise(self.attempts))):
            offsets = self.path[attempt.closes : attempt.opens + 1] - self.path[attempt.closes]
            ranges = RAISED if offsets[-1, 2] > IN_THE_AIR else IN_PLACE
            repeated = np.linalg.norm(self.path[following.closes] - self.path[attempt.closes]) < SAME_OBJECT
            if (np.abs(offsets) < ranges).all() and repeated and (following.stopped or following in found):
                found.add(attempt)
        return found

    def approach(self, attempt: _Attempt, giver: Hand | None) -> int | None:
        """The last step a width before the closing, or None unless the hand comes from above or to the giver."""
        place = self.path[attempt.closes]
        away = np.flatnonzero(np.linalg.norm(self.path[attempt.opened : attempt.closes] - place, axis=1) > 1)
        if not len(away):
            return None
        step = int(attempt.opened + away[-1])
        return step if giver or self.path[step, 2] > place[2] + STEEP else None

    def departure(self, attempt: _Attempt, giver: Hand | None) -> int | None:
        """The step at which the hand has lifted its object by a width, or the giver lets go of it. Otherwise None."""
        place, closed = self.path[attempt.closes], slice(attempt.closes, attempt.opens)
        if giver:
            given = self._demo.actions[closed, giver.columns]
            after = attempt.closes + np.flatnonzero(given[:, -1] >= CLOSING)
            fits = given[0, -1] < CLOSING and np.linalg.norm(giver.places(given[:1]) - place) < MEETING
        else:
            after = attempt.closes + np.flatnonzero(np.linalg.norm(self.path[closed] - place, axis=1) > 1)
            fits = (self.path[after[:1], 2] > place[2] + STEEP).all()
        return int(after[0]) if len(after) and fits else None


def _study(hand: Hand, giver: Hand | None, demonstrations: Sequence[Demonstration]) -> Grasps | None:
    tracks = [_Track(hand, demo) for demo in demonstrations]
    fumbles = [track.fumbles() for track in tracks]
    if sum(map(bool, fumbles)) > ROUTINE * len(tracks):
        fumbles = [set() for _ in tracks]
    motions, places, rises, owners, holds = [], [], [], [], []
    for number, (track, fumbled) in enumerate(zip(tracks, fumbles, strict=True)):
        approached = False
        for attempt in track.attempts:
            # Only an empty fumble is left out, so a hand that ever pushes or carries something thin is not judged.
            if attempt.stopped or attempt not in fumbled:
                holds.append((attempt.command, attempt.reading))
            start = track.approach(attempt, giver)
            approached |= start is not None
            if attempt in fumbled:
                continue
            if approached and (end := track.departure(attempt, giver)) is not None:
                owners.append(number)
                # A grasp that follows straight on a fumble counts, but has no approach of its own to repeat.
                if start is not None:
                    motions.append(track.actions[start : end + 1])
                    places.append(track.path[attempt.closes])
                    rises.append(hand.places(track.states[attempt.closes, None])[0, 2] - places[-1][2])
            approached = False
    if len(owners) < FEWEST_GRASPS or not motions:
        return None
    squeeze, held = float(np.median(holds, axis=0)[0]), float(np.min(holds, axis=0)[1])
    if held - squeeze < SEPARATION:
        return None
    tops = np.array([np.abs(np.diff(track.actions, axis=0, prepend=track.actions[:1])).max(0) for track in tracks])
    speeds = np.full(len(hand.columns), np.median(tops[:, :-1].max(1)))
    speeds[-1] = np.median(tops[:, -1])
    most = int(np.bincount(owners).max())
    return Grasps(hand, giver, motions, np.array(places), squeeze, held, max(rises), most, speeds)
