"""What `r2a check` concludes from a measured pose and a policy's answers. No ROS is involved."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.control.interpolator import RAMP_S
from r2a_ros.errors import PlanningError
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import joint_values, named_pose
from r2a_ros.robot.planning import plan_path

GRIPPER_MARGIN = 0.15
START_MARGIN_RAD = 0.15
JUMP_RAD = 0.5


@dataclass(frozen=True)
class Finding:
    """One line of the report. Anything but `ok` ends with its fix."""

    level: Literal["ok", "warn", "FAIL"]
    text: str


def check_grippers(robot: Robot, state: Floats, lowest: Floats, highest: Floats) -> Iterator[Finding]:
    """Compares each gripper with the range of states in the demonstrations."""
    for name, column in zip(robot.grippers, robot.state_index(robot.grippers), strict=True):
        seen = (
            f"{name} reads {state[column]:.2f}; the demonstrations span {lowest[column]:.2f} to {highest[column]:.2f}."
        )
        if lowest[column] - GRIPPER_MARGIN <= state[column] <= highest[column] + GRIPPER_MARGIN:
            yield Finding("ok", seen)
        else:
            yield Finding("FAIL", f"{seen} Open it, or give the rig the calibration that they were recorded with.")


def check_start(robot: Robot, state: Floats, lowest: Floats, highest: Floats) -> Iterator[Finding]:
    """Compares the pose with the range of demonstrated starts, and tries to plan a way there."""
    columns = robot.state_index(robot.joints)
    outside = np.maximum(lowest - state, state - highest)[columns]
    if outside.max() <= START_MARGIN_RAD:
        yield Finding("ok", "The arms are at a demonstrated start pose.")
        return
    away = f"{robot.joints[int(outside.argmax())]} is {outside.max():.2f} rad outside the demonstrated starts."
    in_actions = robot.state_index(robot.action)
    try:
        path = plan_path(robot, state[in_actions], (lowest + highest)[in_actions] / 2, robot.fps)
    except PlanningError as error:
        yield Finding("FAIL", f"{away} {error}")
    else:
        move = f"a move of about {len(path) / robot.fps:.1f} s"
        yield Finding("warn", f"{away} With mode:=correct a task begins with {move}; otherwise run `r2a robot start`.")


def usual_start(robot: Robot, state: Floats) -> Floats:
    """The description's start pose as a state, for checking without a model."""
    start = state.copy()
    start[robot.state_index(robot.action)] = named_pose(robot, "start", state[robot.state_index(robot.action)])
    return start


def check_policy(
    robot: Robot, state: Floats, infer: Callable[[], Floats], fps: float, timeout_s: float
) -> Iterator[Finding]:
    """Calls the policy a few times, and judges its speed and its last chunk. Raises PolicyError."""
    latencies = []
    for _ in range(4):
        began = time.monotonic()
        chunk = infer()
        latencies.append(time.monotonic() - began)
    latency_s, length_s = statistics.median(latencies[1:]), len(chunk) / fps
    yield Finding(
        "ok",
        f"The policy gives {len(chunk)} steps of {chunk.shape[1]} values, {length_s:.2f} s at {fps:g} Hz.",
    )
    timing = f"It answers in {latency_s * 1000:.0f} ms, and took {latencies[0]:.1f} s the first time."
    if latency_s > timeout_s:
        yield Finding("FAIL", f"{timing} Use a faster machine, or raise reply_timeout_s.")
    elif 2 * latency_s + RAMP_S / 2 > length_s:
        yield Finding("warn", f"{timing} The arms will slow down between chunks. Use longer chunks or a lower speed.")
    else:
        yield Finding("ok", timing)

    targets = chunk[:, robot.action_index(robot.joints)]
    jump = np.abs(targets[0] - state[robot.state_index(robot.joints)])
    beyond = np.maximum(joint_values(robot, "lower") - targets, targets - joint_values(robot, "upper")).max(axis=0)
    remedy = "Check the units, joint order and action type in policy_config"
    if beyond.max() > JUMP_RAD:
        joint = robot.joints[int(beyond.argmax())]
        yield Finding("FAIL", f"The policy sends {joint} {beyond.max():.2f} rad past its limit. {remedy}.")
    elif jump.max() > JUMP_RAD:
        joint = robot.joints[int(jump.argmax())]
        yield Finding(
            "warn",
            f"The policy's first step moves {joint} {jump.max():.2f} rad. {remedy}, or the start pose.",
        )
