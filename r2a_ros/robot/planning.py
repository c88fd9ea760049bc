"""Plans a gentle, collision-free move between two poses.

The planner cannot see what lies on the table, so a move first lifts the arms straight up over the
robot's `clutter_height`, crosses above it, and comes down the same way.
"""

import functools
import itertools

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.errors import PlanningError
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import joint_values, named_pose, tool_positions

MARGIN_M = 0.025
SLACK_M = 0.002
"""How far a gap that is already too small may shrink while the arms move out of it."""
STEP_RAD = 0.04
PEAK_VELOCITY = 0.45
PEAK_ACCELERATION = 0.15
"""Shares of the slowest joint's limits."""
BLIND_MOVE_S = 2.0
GRIPPER_MOVE_S = 0.4
MAX_LIFT_STEPS = 60
MAX_SAMPLES = 400


def plan_path(robot: Robot, start: Floats, goal: Floats, fps: float) -> Floats:
    """Targets (N, A), 1/`fps` apart, from just after `start` to `goal`. The grippers move last.

    A robot without geometry gets a plain two-second interpolation. Raises PlanningError.
    """
    start, goal = np.asarray(start, dtype=float), np.asarray(goal, dtype=float)
    grippers = robot.action_index(robot.grippers)
    arrived = goal.copy()
    arrived[grippers] = start[grippers]
    if robot.has_geometry:
        planner = _planner(robot)
        legs = [(leg, planner.duration_s(leg)) for leg in planner.plan(start, arrived)]
    else:
        legs = [(np.stack([start, arrived]), BLIND_MOVE_S)]
    legs.append((np.stack([arrived, goal]), GRIPPER_MOVE_S))
    steps = [_follow(leg, int(np.ceil(seconds * fps))) for leg, seconds in legs if _distances(leg)[-1] > 0]
    return np.concatenate(steps) if steps else goal[None]


def _distances(leg: Floats) -> Floats:
    """How far along the leg each waypoint is, by the column that moves most."""
    return np.concatenate([[0.0], np.abs(np.diff(leg, axis=0)).max(axis=1).cumsum()])


def _follow(leg: Floats, steps: int) -> Floats:
    """Samples a leg from rest to rest, with the minimum-jerk profile."""
    time = np.arange(1, steps + 1) / steps
    distances = _distances(leg)
    along = distances[-1] * time**3 * (10 - 15 * time + 6 * time**2)
    return np.stack([np.interp(along, distances, column) for column in leg.T], axis=1)


class _Planner:
    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._collision = CollisionModel(robot, touching=False)
        self._joints = robot.action_index(robot.joints)
        self._lower, self._upper = joint_values(robot, "lower"), joint_values(robot, "upper")
        self._velocity = PEAK_VELOCITY * joint_values(robot, "max_velocity").min()
        self._acceleration = PEAK_ACCELERATION * joint_values(robot, "max_acceleration").min()
        wanted = np.full(len(self._collision.pairs), MARGIN_M)
        wanted[: self._collision.table_pairs] += robot.clutter_height
        # Links that are always close, such as the upper arm and the table, cannot have the full margin.
        usual = self._collision.signed_distances(named_pose(robot, "start", np.ones(len(robot.action)))[None])[0]
        self._wanted = np.where(usual > wanted, wanted, np.clip(usual / 2, 0, MARGIN_M))

    def duration_s(self, leg: Floats) -> float:
        """The minimum-jerk profile peaks at 1.875 d/T in velocity and 5.77 d/T² in acceleration."""
        distance = _distances(leg)[-1]
        return max(1.875 * distance / self._velocity, np.sqrt(5.77 * distance / self._acceleration))

    def plan(self, start: Floats, goal: Floats) -> list[Floats]:
        """Legs, each a list of waypoints that starts and ends at rest."""
        start_gaps, goal_gaps = self._collision.signed_distances(np.stack([start, goal]))
        if goal_gaps.min() < 0:
            raise PlanningError(
                f"The goal pose is in collision between {self._collision.pairs[goal_gaps.argmin()]}. "
                "Check the keep-out boxes, table height and arm positions in the robot description."
            )
        up, down = self._lift(start, start_gaps), self._lift(goal, goal_gaps)[::-1]
        ends = self._collision.signed_distances(np.stack([up[-1], down[0]])).min(axis=0)
        least = np.minimum(self._wanted - MARGIN_M / 2, ends - SLACK_M)
        least = np.maximum(least, np.minimum(0, ends - SLACK_M))
        corners = self._cross(up[-1], down[0], least)
        return [up, *map(np.stack, itertools.pairwise(corners)), down]

    def _lift(self, pose: Floats, first_gaps: Floats) -> Floats:
        """Waypoints that open every small gap, by Gauss-Newton steps that keep the tools over their spots."""
        path, gaps = [pose], first_gaps
        nudges = np.vstack([np.zeros(len(pose)), 1e-2 * np.eye(len(pose))[self._joints]])
        for _ in range(MAX_LIFT_STEPS):
            lacking = self._wanted - gaps
            if lacking.max() < MARGIN_M / 4:
                break
            active = lacking > 0
            near = path[-1] + nudges
            spots = tool_positions(self._robot, near)[..., :2].reshape(len(near), -1)
            values = np.hstack([self._collision.signed_distances(near)[:, active], spots / 2])
            slopes = (values[1:] - values[0]) / 1e-2
            change = np.concatenate([np.minimum(lacking[active], MARGIN_M), np.zeros(spots.shape[1])])
            step = np.linalg.solve(slopes @ slopes.T + 1e-2 * np.eye(len(slopes)), slopes @ change)
            now = path[-1][self._joints]
            step *= STEP_RAD / max(np.abs(step).max(), STEP_RAD)
            following = path[-1].copy()
            following[self._joints] = np.clip(now + step, np.minimum(now, self._lower), np.maximum(now, self._upper))
            gaps = self._collision.signed_distances(following[None])[0]
            if np.abs(following - path[-1]).max() < 2e-3 or (gaps < np.minimum(first_gaps, 0)).any():
                break
            path.append(following)
        return np.stack(path)

    def _blocked(self, a: Floats, b: Floats, least: Floats) -> int | None:
        """A place that the straight line from a to b comes too close at, or None."""
        line = np.linspace(a, b, int(np.abs(b - a).sum() / STEP_RAD / 2) + 2)
        for offset in (2, 0, 1, 3):  # A coarse pass first finds most collisions at a quarter of the cost.
            if (
                len(line) > offset
                and (lacking := (least - self._collision.signed_distances(line[offset::4])).max(axis=0)).max() > 0
            ):
                return int(lacking.argmax())
        return None

    def _cross(self, start: Floats, goal: Floats, least: Floats) -> list[Floats]:
        """Corners from start to goal: the straight line, or else two trees grown until they see each other."""
        place = self._blocked(start, goal, least)
        if place is None:
            return [start, goal]
        random = np.random.default_rng(0)
        trees: list[list[list[Floats]]] = [[[start]], [[goal]]]
        for sample in range(MAX_SAMPLES):
            side = sample % 2
            corner = self._sample(random, start, goal, spread=0.2 + 2 * sample / MAX_SAMPLES)
            if (self._collision.signed_distances(corner[None])[0] < least).any():
                continue
            own, other = (
                min(tree, key=lambda way: np.abs(way[-1] - corner).sum()) for tree in (trees[side], trees[1 - side])
            )
            if self._blocked(own[-1], corner, least) is None:
                trees[side].append([*own, corner])
                if self._blocked(corner, other[-1], least) is None:
                    corners = [*own, corner, *other[::-1]]
                    return self._shorten(corners[::-1] if side else corners, least)
        raise PlanningError(
            f"No collision-free path was found; the direct one brings together {self._collision.pairs[place]}. "
            "Move the arms clear by hand or by teleoperation, or check the keep-out boxes."
        )

    def _sample(self, random: np.random.Generator, start: Floats, goal: Floats, spread: float) -> Floats:
        """A pose near the box between start and goal, in which each joint has come its own share of the way."""
        corner = start + random.uniform(-0.3, 1.3, len(start)).clip(0, 1) * (goal - start)
        noise = random.normal(0, spread, len(self._joints))
        corner[self._joints] = np.clip(corner[self._joints] + noise, self._lower, self._upper)
        return corner

    def _shorten(self, corners: list[Floats], least: Floats) -> list[Floats]:
        kept = [corners[0]]
        for corner, following in itertools.pairwise(corners[1:]):
            if self._blocked(kept[-1], following, least) is not None:
                kept.append(corner)
        return [*kept, corners[-1]]


_planner = functools.lru_cache(maxsize=4)(_Planner)
