"""What the demonstrations of one task show about grasps: where they are made, and how a good one reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.robot.description import Arm, Robot
from r2a_ros.robot.kinematics import Chain, model_of

CLOSING = 0.5
"""A gripper commanded below this opening, on the scale from 0 closed to 1 open, is grasping."""
SEPARATION = 0.2
"""How much wider than its command a gripper must stay, in every demonstrated grasp, for a miss to be told."""
STEEP = 0.7
"""A grasp is from above if the hand is this much higher one width before it, and one width after."""
MEETING = 3.0
"""Hands within this many widths of each other can pass something."""
FEWEST_GRASPS = 5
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
    """The grasps of each arm whose fingers clearly tell held from empty in these demonstrations."""
    hands = [
        Hand(robot, arm)
        for arm in robot.arms
        if robot.has_geometry and len(arm.grippers) == 1 and any(link.opening for link in model_of(arm).links)
    ]
    kinds = [(hand, giver) for hand in hands for giver in (None, *hands) if giver is not hand]
    return [grasps for kind in kinds if (grasps := _study(*kind, demonstrations))]


def _study(hand: Hand, giver: Hand | None, demonstrations: Sequence[Demonstration]) -> Grasps | None:
    motions, places, rises, owners, holds, tops = [], [], [], [], [], []
    for number, demo in enumerate(demonstrations):
        actions, states = demo.actions[:, hand.columns].astype(float), demo.states[:, hand.measured]
        path = hand.places(actions)
        tops.append(np.abs(np.diff(actions, axis=0, prepend=actions[:1])).max(0))
        edges = np.flatnonzero(np.diff(actions[:, -1] < CLOSING, prepend=False, append=False)).reshape(-1, 2)
        for opened, (closes, opens) in zip([0, *edges[:-1, 1]], edges, strict=False):
            # Every closing counts here, so a hand that is ever closed on nothing, as to push, is not judged.
            holds.append((np.median(actions[closes:opens, -1]), states[closes:opens, -1].min()))
            away = np.linalg.norm(path - path[closes], axis=1) > 1
            before = opened + np.flatnonzero(away[opened:closes])
            if giver:
                given = demo.actions[closes:opens, giver.columns]
                after = closes + np.flatnonzero(given[:, -1] >= CLOSING)
                fits = given[0, -1] < CLOSING and np.linalg.norm(giver.places(given[:1]) - path[closes]) < MEETING
            else:
                after = closes + np.flatnonzero(away[closes:opens])
                fits = (path[np.append(before[-1:], after[:1]), 2] > path[closes, 2] + STEEP).all()
            if len(before) and len(after) and fits:
                motions.append(actions[before[-1] : after[0] + 1])
                places.append(path[closes])
                rises.append(hand.places(states[closes, None])[0, 2] - path[closes, 2])
                owners.append(number)
    if len(motions) < FEWEST_GRASPS:
        return None
    squeeze, held = float(np.median(holds, axis=0)[0]), float(np.min(holds, axis=0)[1])
    if held - squeeze < SEPARATION:
        return None
    speeds = np.full(len(hand.columns), np.median(np.array(tops)[:, :-1].max(1)))
    speeds[-1] = np.median(np.array(tops)[:, -1])
    most = int(np.bincount(owners).max())
    return Grasps(hand, giver, motions, np.array(places), squeeze, held, max(rises), most, speeds)
