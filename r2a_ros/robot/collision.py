"""Distances between the arms, the table and keep-out boxes, from spheres that cover each link."""

import itertools
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.robot.description import Arm, Link, Robot
from r2a_ros.robot.kinematics import Chain, model_of

FINGER_TOUCH_M = 0.012
"""How far a finger's spheres may dip into the table or the other arm; they bulge by about as much."""


@dataclass(frozen=True)
class _Part:
    """A link of one arm, and its rows in the list of all spheres."""

    arm: Arm
    link: Link
    rows: Indices

    @property
    def name(self) -> str:
        return f"the {self.arm.name} arm's {self.link.name}"


class CollisionModel:
    """Gives the signed distance, in metres, of each collision pair: a link, and something that it can hit.

    `pairs` names them, and the first `table_pairs` are those with the table. With `touching`, as during a task,
    fingers may touch the table and the other arm, which grasps and hand-overs need. Without it, as for planned
    moves, they may not.
    """

    def __init__(self, robot: Robot, touching: bool = True) -> None:
        self._robot = robot
        parts: list[_Part] = []
        for arm in robot.arms:
            for link in model_of(arm).links:
                first = parts[-1].rows[-1] + 1 if parts else 0
                parts.append(_Part(arm, link, first + np.arange(len(link.spheres))))
        self._radii = np.array([sphere[3] for part in parts for sphere in part.link.spheres])
        self._spheres = _Spheres(robot)

        pairs = [(a, b) for a, b in itertools.combinations(parts, 2) if _can_meet(a, b, touching)]
        grids = [np.meshgrid(a.rows, b.rows) for a, b in pairs]
        first, second = (np.array([i for grid in grids for i in grid[k].flat], dtype=np.intp) for k in (0, 1))
        self._sphere_pairs = first * len(self._radii) + second
        self._pair_radii = (self._radii[first] + self._radii[second]).astype(np.float32)
        self._pair_starts = np.cumsum([0] + [grid[0].size for grid in grids])[:-1]

        # Links on the mount and the first joint stand on the table and cannot approach anything.
        self._part_starts = np.array([part.rows[0] for part in parts])
        self._moving = np.array([part.link.frame > 1 for part in parts])
        moving = list(itertools.compress(parts, self._moving))

        self.pairs = [f"{part.name} and the table" for part in moving]
        self.table_pairs = len(self.pairs)
        self.pairs += [f"{part.name} and keep-out box {box.name!r}" for box in robot.keep_out for part in moving]
        self.pairs += [f"{a.name} and {b.name}" for a, b in pairs]
        may_touch = [bool(part.link.opening) for part in moving] + [False] * len(moving) * len(robot.keep_out)
        may_touch += [a.arm is not b.arm and bool(a.link.opening or b.link.opening) for a, b in pairs]
        self._allowance = FINGER_TOUCH_M * touching * np.array(may_touch)

    def signed_distances(self, poses: Floats) -> Floats:
        """The distances (N, pairs) in metres for poses (N, A); negative in collision."""
        centres = self._spheres.centres(poses)
        distances = [self._by_link(centres[..., 2] - self._robot.table_height)]
        for box in self._robot.keep_out:
            beyond = np.maximum(box.lower - centres, centres - box.upper)
            inside = np.minimum(beyond.max(axis=-1), 0)
            distances.append(self._by_link(np.linalg.norm(np.maximum(beyond, 0), axis=-1) + inside))
        if len(self._sphere_pairs):
            distances.append(self._between_links(centres))
        return np.concatenate(distances, axis=1) + self._allowance

    def clearance(self, poses: Floats) -> Floats:
        """The smallest signed distance (N,) in metres of each of the poses (N, A)."""
        return self.signed_distances(poses).min(axis=1)

    def spheres(self, pose: Floats) -> tuple[Floats, Floats]:
        """The centres (S, 3) and radii (S,) of all spheres at one pose (A,), in metres in the world frame."""
        return self._spheres.centres(pose[None])[0], self._radii

    def _by_link(self, centre_distances: Floats) -> Floats:
        """The distance (N, moving links) of each link's nearest sphere, from those of all centres (N, S)."""
        return np.minimum.reduceat(centre_distances - self._radii, self._part_starts, axis=1)[:, self._moving]

    def _between_links(self, centres: Floats) -> Floats:
        """The distance (N, link pairs) between the nearest spheres of each two links, from all centres (N, S, 3)."""
        # |a - b|² = |a|² - 2 a·b + |b|², for all pairs in one matrix product.
        left, right = np.ones((2, len(centres), 5, len(self._radii)), np.float32)
        right[:, :3] = centres.swapaxes(1, 2)
        left[:, :3] = -2 * right[:, :3]
        left[:, 3] = right[:, 4] = np.square(right[:, :3]).sum(axis=1)
        squared = (left.swapaxes(1, 2) @ right).reshape(len(centres), -1)
        distances = squared.take(self._sphere_pairs, axis=1, mode="wrap")
        np.sqrt(np.abs(distances, out=distances), out=distances)
        distances -= self._pair_radii
        return np.minimum.reduceat(distances, self._pair_starts, axis=1)


class _Spheres:
    """The forward kinematics of all arms' spheres."""

    def __init__(self, robot: Robot) -> None:
        self._chain = Chain(*robot.arms)
        joints = max(len(arm.joints) for arm in robot.arms)
        self._joints = np.array([np.resize(robot.action_index(arm.joints), joints) for arm in robot.arms])
        self._grippers = np.zeros((len(robot.action), len(robot.arms)))
        spheres = [[(link, sphere) for link in model_of(arm).links for sphere in link.spheres] for arm in robot.arms]
        most = max(map(len, spheres))
        self._used = np.flatnonzero([np.arange(most) < len(each) for each in spheres])
        # Each sphere's homogeneous centre sits in the rows of its own frame, so one product transforms all.
        closed, opening = np.zeros((2, len(robot.arms), joints + 1, 4, most))
        for number, arm in enumerate(robot.arms):
            self._grippers[robot.action_index(arm.grippers[:1]), number] = 1
            for column, (link, sphere) in enumerate(spheres[number]):
                closed[number, link.frame, :, column] = (*sphere[:3], 1.0)
                opening[number, link.frame, :3, column] = link.opening or 0.0
        self._closed, self._opening = (each.reshape(len(robot.arms), -1, most) for each in (closed, opening))

    def centres(self, poses: Floats) -> Floats:
        """The world centres (N, S, 3) in metres, arm by arm, for poses (N, A)."""
        frames = self._chain.all_frames(poses.take(self._joints, axis=1))[..., :3, :].swapaxes(2, 3)
        frames = frames.reshape(*frames.shape[:3], -1)
        opening = (poses.clip(0, 1) @ self._grippers)[..., None, None]
        centres = (frames @ self._closed + opening * (frames @ self._opening)).swapaxes(1, 2)
        return centres.reshape(len(poses), 3, -1).take(self._used, axis=2).swapaxes(1, 2)


def _can_meet(a: _Part, b: _Part, touching: bool) -> bool:
    if a.arm is b.arm:
        return {a.link.name, b.link.name} in map(set, model_of(a.arm).self_collisions)
    both_fixed = max(a.link.frame, b.link.frame) <= 1
    both_fingers = a.link.opening and b.link.opening
    return not (both_fixed or (touching and both_fingers))
