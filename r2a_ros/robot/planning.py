"""Plans a gentle, collision-free move between two poses.

The planner cannot see what lies on the table, so a move first lifts the arms straight up over the
robot's `clutter_height`, crosses above it, and comes down the same way. The lift takes damped least-squares steps
on the signed distances. The crossing is a straight line in joint space or, where that is blocked, comes from a
bidirectional RRT with shortcutting. Each leg is timed from rest to rest with the minimum-jerk profile.

Poses are (A,), a leg is its waypoints (N, A), and signed distances are (pairs,) in metres.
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
"""How far a distance that is already too small may shrink while the arms move out of it."""
STEP_RAD = 0.04
PEAK_VELOCITY = 0.45
PEAK_ACCELERATION = 0.15
"""Shares of the slowest joint's limits."""
BLIND_MOVE_S = 2.0
GRIPPER_MOVE_S = 0.4
MAX_LIFT_STEPS = 60
DIFFERENCE_RAD = 1e-2
"""The step of the Jacobian's forward differences."""
DAMPING = 1e-2
"""The λ² of damped least squares, in (m/rad)²."""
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
    steps = [_minimum_jerk(leg, int(np.ceil(seconds * fps))) for leg, seconds in legs if _arc_lengths(leg)[-1] > 0]
    return np.concatenate(steps) if steps else goal[None]


def _arc_lengths(leg: Floats) -> Floats:
    """How far (N,) along the leg each waypoint is, by the column that moves most."""
    return np.concatenate([[0.0], np.abs(np.diff(leg, axis=0)).max(axis=1).cumsum()])


def _minimum_jerk(leg: Floats, steps: int) -> Floats:
    """Poses (steps, A) along a leg, evenly spaced in time, from rest to rest."""
    time = np.arange(1, steps + 1) / steps
    lengths = _arc_lengths(leg)
    along = lengths[-1] * time**3 * (10 - 15 * time + 6 * time**2)
    return np.stack([np.interp(along, lengths, column) for column in leg.T], axis=1)


class _Planner:
    """One robot's collision model and margins, which are slow to build and so are kept between plans."""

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
        distance = _arc_lengths(leg)[-1]
        return max(1.875 * distance / self._velocity, np.sqrt(5.77 * distance / self._acceleration))

    def plan(self, start: Floats, goal: Floats) -> list[Floats]:
        """Legs, each a list of waypoints that starts and ends at rest."""
        start_distances, goal_distances = self._collision.signed_distances(np.stack([start, goal]))
        if goal_distances.min() < 0:
            raise PlanningError(
                f"The goal pose is in collision between {self._collision.pairs[goal_distances.argmin()]}. "
                "Check the keep-out boxes, table height and arm positions in the robot description."
            )
        up, down = self._lift(start, start_distances), self._lift(goal, goal_distances)[::-1]
        ends = self._collision.signed_distances(np.stack([up[-1], down[0]])).min(axis=0)
        min_distances = np.minimum(self._wanted - MARGIN_M / 2, ends - SLACK_M)
        min_distances = np.maximum(min_distances, np.minimum(0, ends - SLACK_M))
        waypoints = self._cross(up[-1], down[0], min_distances)
        return [up, *map(np.stack, itertools.pairwise(waypoints)), down]

    def _lift(self, pose: Floats, first_distances: Floats) -> Floats:
        """A leg from `pose` that widens every distance that is too small, while the tools keep their x and y.

        Each step is the damped least-squares solution (JᵀJ + λ²I)⁻¹ Jᵀ e, where J is the Jacobian of those distances
        and of the tools' x and y, at half weight, and e is the change that is wanted in them.
        """
        path, distances = [pose], first_distances
        perturbations = np.vstack([np.zeros(len(pose)), DIFFERENCE_RAD * np.eye(len(pose))[self._joints]])
        for _ in range(MAX_LIFT_STEPS):
            shortfall = self._wanted - distances
            if shortfall.max() < MARGIN_M / 4:
                break
            active = shortfall > 0
            near = path[-1] + perturbations
            tools_xy = tool_positions(self._robot, near)[..., :2].reshape(len(near), -1)
            values = np.hstack([self._collision.signed_distances(near)[:, active], tools_xy / 2])
            jacobian_t = (values[1:] - values[0]) / DIFFERENCE_RAD  # (joints, values)
            change = np.concatenate([np.minimum(shortfall[active], MARGIN_M), np.zeros(tools_xy.shape[1])])
            step = np.linalg.solve(jacobian_t @ jacobian_t.T + DAMPING * np.eye(len(jacobian_t)), jacobian_t @ change)
            now = path[-1][self._joints]
            step *= STEP_RAD / max(np.abs(step).max(), STEP_RAD)
            following = path[-1].copy()
            following[self._joints] = np.clip(now + step, np.minimum(now, self._lower), np.maximum(now, self._upper))
            distances = self._collision.signed_distances(following[None])[0]
            if np.abs(following - path[-1]).max() < 2e-3 or (distances < np.minimum(first_distances, 0)).any():
                break
            path.append(following)
        return np.stack(path)

    def _blocked(self, a: Floats, b: Floats, min_distances: Floats) -> int | None:
        """A collision pair that comes closer than `min_distances` on the straight line from a to b, or None."""
        line = np.linspace(a, b, int(np.abs(b - a).sum() / STEP_RAD / 2) + 2)
        for offset in (2, 0, 1, 3):  # A coarse pass first finds most collisions at a quarter of the cost.
            if len(line) > offset:
                shortfall = (min_distances - self._collision.signed_distances(line[offset::4])).max(axis=0)
                if shortfall.max() > 0:
                    return int(shortfall.argmax())
        return None

    def _cross(self, start: Floats, goal: Floats, min_distances: Floats) -> list[Floats]:
        """Waypoints from start to goal that keep `min_distances`: a straight line, or else a bidirectional RRT.

        The trees take turns to grow. Unlike in RRT-Connect, an edge reaches all the way to its sample or is dropped.
        Each tree is kept as the list of its paths from the root. The seed is fixed, so a plan can be repeated.
        """
        pair = self._blocked(start, goal, min_distances)
        if pair is None:
            return [start, goal]
        random = np.random.default_rng(0)
        trees: list[list[list[Floats]]] = [[[start]], [[goal]]]
        for sample in range(MAX_SAMPLES):
            side = sample % 2
            waypoint = self._sample(random, start, goal, spread=0.2 + 2 * sample / MAX_SAMPLES)
            if (self._collision.signed_distances(waypoint[None])[0] < min_distances).any():
                continue
            own, other = (
                min(tree, key=lambda way: np.abs(way[-1] - waypoint).sum()) for tree in (trees[side], trees[1 - side])
            )
            if self._blocked(own[-1], waypoint, min_distances) is None:
                trees[side].append([*own, waypoint])
                if self._blocked(waypoint, other[-1], min_distances) is None:
                    waypoints = [*own, waypoint, *other[::-1]]
                    return self._shortcut(waypoints[::-1] if side else waypoints, min_distances)
        raise PlanningError(
            f"No collision-free path was found; the direct one brings together {self._collision.pairs[pair]}. "
            "Move the arms clear by hand or by teleoperation, or check the keep-out boxes."
        )

    def _sample(self, random: np.random.Generator, start: Floats, goal: Floats, spread: float) -> Floats:
        """A pose near the box between start and goal, in which each joint has come its own share of the way."""
        waypoint = start + random.uniform(-0.3, 1.3, len(start)).clip(0, 1) * (goal - start)
        noise = random.normal(0, spread, len(self._joints))
        waypoint[self._joints] = np.clip(waypoint[self._joints] + noise, self._lower, self._upper)
        return waypoint

    def _shortcut(self, waypoints: list[Floats], min_distances: Floats) -> list[Floats]:
        """Drops, in one greedy pass, each waypoint that a straight line can bypass."""
        kept = [waypoints[0]]
        for waypoint, following in itertools.pairwise(waypoints[1:]):
            if self._blocked(kept[-1], following, min_distances) is not None:
                kept.append(waypoint)
        return [*kept, waypoints[-1]]


_planner = functools.lru_cache(maxsize=4)(_Planner)
