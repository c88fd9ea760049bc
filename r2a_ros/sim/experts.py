"""Scripted experts. They are told where the props are; no policy is.

Each plans a few waypoints, with the speed and detours of one person's try, and splines through them.
"""

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from r2a_ros.arrays import Floats
from r2a_ros.robot.description import Arm, Robot
from r2a_ros.sim.layout import Layout, on_prop

GRASP_POINT = 0.14
"""How far the middle of the finger pads is from the last joint, in metres. The tips are 14 mm further."""
_GRASP_HEIGHT = 0.0245
_HOVER_HEIGHT = 0.13
_JOINT_SPEED = 1.15
_GRIP_S = 0.36


def inverse_kinematics(arm: Arm, point: Floats, rotation: Rotation) -> Floats:
    """The elbow-up joint angles that put the grasp point at `point`, for an arm that faces forward."""
    assert arm.model
    offsets = np.array([joint.offset for joint in arm.model.joints])
    wrist = point - rotation.apply([GRASP_POINT + offsets[5, 0], 0, 0]) - arm.position - offsets[:2].sum(0)
    upper, fore, span = np.linalg.norm(offsets[2]), offsets[3:5, 0].sum(), np.linalg.norm(wrist)
    at_shoulder = np.arccos(np.clip((upper**2 + span**2 - fore**2) / (2 * upper * span), -1, 1))
    at_elbow = np.arccos(np.clip((upper**2 + fore**2 - span**2) / (2 * upper * fore), -1, 1))
    upper_at_zero = np.arctan2(offsets[2, 2], offsets[2, 0])
    waist = np.arctan2(wrist[1], wrist[0])
    shoulder = upper_at_zero - np.arcsin(wrist[2] / span) - at_shoulder
    elbow = np.pi - at_elbow - upper_at_zero
    forearm = Rotation.from_euler("ZY", [waist, shoulder + elbow])
    return np.array([waist, shoulder, elbow, *(forearm.inv() * rotation).as_euler("XYX")])


class _Script:
    """One arm's waypoints in time: six joints and the gripper."""

    def __init__(self, arm: Arm, state: Floats, pace: float, rng: np.random.Generator) -> None:
        self.arm, self.pace, self.rng = arm, pace, rng
        self.times, self.poses = [0.0], [state]
        self.rotation = Rotation.from_euler("y", np.pi / 2)

    def add(self, joints: Floats, gripper: float, seconds: float) -> None:
        seconds = max(seconds, np.abs(joints - self.poses[-1][:6]).max() / _JOINT_SPEED)
        self.times.append(self.times[-1] + seconds / self.pace * self.rng.uniform(0.95, 1.05))
        self.poses.append(np.append(joints, gripper))

    def move(self, xy: Floats, z: float, seconds: float, scatter: float = 0.001) -> None:
        point = np.append(xy, z) + np.clip(self.rng.normal(0, 1, 3), -1.5, 1.5) * scatter
        gripper = float(self.poses[-1][6] > 0.5)
        self.add(inverse_kinematics(self.arm, point, self.rotation), gripper, seconds)

    def grip(self, opening: float) -> None:
        self.add(self.poses[-1][:6], opening, _GRIP_S)

    def wait_until(self, time: float) -> None:
        if time > self.times[-1]:
            self.times.append(time)
            self.poses.append(self.poses[-1])

    def rest(self) -> None:
        assert self.arm.model
        self.add(np.array(self.arm.model.start), 1.0, 1.0)

    def pick(self, xy: Floats) -> None:
        self.move(xy, _HOVER_HEIGHT + 0.02, 1.0, scatter=0.014)
        self.move(xy, 0.075, 0.36, scatter=0.003)
        self.move(xy, _GRASP_HEIGHT, 0.42)
        self.grip(0.0)
        self.move(xy, _HOVER_HEIGHT, 0.55, scatter=0.008)

    def drop(self, xy: Floats) -> None:
        travel = np.abs(inverse_kinematics(self.arm, np.append(xy, 0.13), self.rotation) - self.poses[-1][:6])
        self.move(xy, _HOVER_HEIGHT, 0.45 + 0.6 * travel.max(), scatter=0.008)
        self.move(xy, 0.06, 0.45, scatter=0.002)
        self.grip(1.0)

    def sample(self, times: Floats) -> Floats:
        # A repeated pose at each end makes the spline start and finish at rest.
        knots = [-1.0, *self.times, times[-1] + 1]
        return PchipInterpolator(knots, [self.poses[0], *self.poses, self.poses[-1]])(times)


def _banana_to_pot(left: _Script, right: _Script, layout: Layout) -> None:
    left.rest()
    right.pick(on_prop(layout["banana"], 0, 0.002))
    right.drop(layout["pot"][:2])
    right.move(layout["pot"][:2], 0.18, 0.7, scatter=0.01)


def _cube_to_drawer(left: _Script, right: _Script, layout: Layout) -> None:
    cabinet = layout["cabinet"]
    right.rest()
    left.pick(layout["cube"][:2])
    left.drop(cabinet[:2])
    left.move(on_prop(cabinet, -0.02, 0), 0.115, 0.36, scatter=0.004)
    left.move(on_prop(cabinet, -0.105, 0), 0.1, 0.45, scatter=0.004)
    left.move(on_prop(cabinet, -0.105, 0), 0.036, 0.4, scatter=0.003)
    left.move(on_prop(cabinet, -0.03, 0), 0.034, 0.45)
    left.move(on_prop(cabinet, 0.042, 0), 0.034, 0.55)


def _hand_over(left: _Script, right: _Script, layout: Layout) -> None:
    meeting, height = np.array([0.34, 0.0]) + right.rng.normal(0, 0.004, 2), 0.17
    across = Rotation.from_euler("yz", [np.pi / 2, np.pi / 2])
    right.rotation = across
    right.pick(on_prop(layout["baton"], 0, -0.035))
    right.move(meeting - (0, 0.045), height, 0.9)

    # The taking hand leans away, so that only the fingers come near each other.
    left.rotation = Rotation.from_euler("yz", [np.pi / 4, -np.pi / 2])
    left.move(meeting + np.array([0, 0.15]), height + 0.11, right.times[-1] * left.pace - 0.9, scatter=0.01)
    left.move(meeting + np.array([0, 0.09]), height + 0.045, 0.9, scatter=0.003)
    left.move(meeting + np.array([0, 0.042]), height - 0.01, 0.5)
    left.grip(0.0)

    right.wait_until(left.times[-1])
    right.grip(1.0)
    right.move(meeting - (0, 0.09), height + 0.08, 0.7, scatter=0.008)


_EXPERTS = {"banana_to_pot": _banana_to_pot, "cube_to_drawer": _cube_to_drawer, "hand_over": _hand_over}


def expert_actions(robot: Robot, task: str, layout: Layout, state: Floats, rng: np.random.Generator) -> Floats:
    """A whole episode's actions (T, 14) from `state`, at the robot's rate."""
    pace = rng.uniform(0.85, 1.1)
    left, right = (_Script(arm, state[robot.state_index(arm.joints + arm.grippers)], pace, rng) for arm in robot.arms)
    _EXPERTS[task](left, right, layout)
    times = np.arange(0, max(left.times[-1], right.times[-1]) + 0.2, 1 / robot.fps)
    return np.hstack([left.sample(times), right.sample(times)])
