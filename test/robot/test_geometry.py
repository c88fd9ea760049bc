"""Kinematics and collision spheres, held against MuJoCo's meshes, and the planner on top of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros.errors import PlanningError
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Box, load_robot
from r2a_ros.robot.gripper import load_calibration
from r2a_ros.robot.kinematics import joint_values, named_pose, tool_positions
from r2a_ros.robot.planning import plan_path

seeds = st.integers(0, 2**31)


def random_pose(robot, random):
    pose = random.uniform(0, 1, len(robot.action))
    pose[robot.action_index(robot.joints)] = random.uniform(joint_values(robot, "lower"), joint_values(robot, "upper"))
    return pose


def test_the_tool_is_where_the_maker_says_at_zero(robot):
    assert tool_positions(robot, np.zeros((1, 14)))[0, 0] == pytest.approx([0.536494, 0.25, 0.42705])
    facing = tool_positions(load_robot("aloha"), np.zeros((1, 14)))[0]
    assert facing[:, 1] == pytest.approx([0.469 - 0.536494, 0.536494 - 0.469], abs=1e-4)


def test_the_spheres_miss_no_contact_that_mujoco_finds(robot):
    simulation = pytest.importorskip("r2a_ros.sim.simulation").Simulation()
    collision, random, free = CollisionModel(robot, touching=False), np.random.default_rng(0), 0
    for _ in range(1500):
        pose = random_pose(robot, random)
        if collision.clearance(pose[None])[0] > 0 and pose[[2, 9]].max() < 1.45:  # See self_collisions.
            free += 1
            simulation.set_pose(pose)
            known = ("left_", "right_", "table")
            assert not [pair for pair in simulation.arm_contacts() if all(name.startswith(known) for name in pair)]
    assert free > 300


@settings(max_examples=25)
@given(seeds)
def test_a_planned_path_is_free_gentle_and_arrives(robot, seed):
    random, collision = np.random.default_rng(seed), CollisionModel(robot, touching=False)
    while collision.clearance((start := random_pose(robot, random))[None])[0] < 0.003:
        pass
    goal = named_pose(robot, "start", np.ones(14))
    path = np.vstack([start, start, plan_path(robot, start, goal, 50), goal])
    joints = path[:, robot.action_index(robot.joints)]
    assert path[-2] == pytest.approx(goal)
    assert collision.clearance(path).min() >= 0
    assert np.abs(np.diff(joints, axis=0)).max() * 50 < 1.5
    assert (joints >= joint_values(robot, "lower") - 1e-9).all()
    assert (joints <= joint_values(robot, "upper") + 1e-9).all()


def test_a_path_goes_around_a_keep_out_box_or_says_why_not(robot):
    goal = named_pose(robot, "start", np.ones(14))
    start = goal + 2.2 * np.eye(14)[0]
    post = Box(name="post", lower=(0.08, 0.5, 0), upper=(0.14, 0.56, 0.4))
    fenced = robot.model_copy(update={"keep_out": (post,)})
    collision = CollisionModel(fenced)
    assert collision.clearance(np.linspace(start, goal, 50)).min() < 0
    assert collision.clearance(plan_path(fenced, start, goal, 50)).min() > 0
    with pytest.raises(PlanningError, match="'post'"):
        plan_path(fenced, start, goal + 1.2 * np.eye(14)[0], 50)


def test_a_low_gripper_rises_before_it_crosses_the_table(robot):
    goal = named_pose(robot, "start", np.ones(14))
    start = goal.copy()
    start[:6] = [1.0, 0.3, 0.35, 0, 0.9, 0]
    tools = tool_positions(robot, plan_path(robot, start, goal, 50))[:, 0]
    assert tools[0, 2] < 0.1
    assert np.linalg.norm(tools[tools[:, 2] < robot.clutter_height, :2] - tools[0, :2], axis=1).max() < 0.02


@given(st.floats(-0.5, 1.5), st.sampled_from(["interbotix", "stanford"]))
def test_gripper_conversions_round_trip(opening, preset):
    gripper = load_calibration(preset)
    assert gripper.state_from_finger(gripper.finger_from_state(opening)) == pytest.approx(opening, abs=1e-9)
    assert gripper.action_from_motor(gripper.motor_from_action(opening)) == pytest.approx(opening, abs=1e-9)


@pytest.mark.parametrize("preset", ["interbotix", "stanford"])
def test_each_preset_obeys_the_grippers_linkage(preset):
    gripper = load_calibration(preset)
    angles = np.array(gripper.motor_rad)
    travel = 0.022 * np.sin(angles) + np.sqrt(0.036**2 - (0.022 * np.cos(angles)) ** 2)
    assert travel == pytest.approx(gripper.finger_m, abs=2e-4)


@settings(max_examples=10)
@given(seeds)
def test_arms_of_different_builds_are_placed_as_each_would_be_alone(robot, seed):
    left, right = robot.arms
    links = tuple(link for link in left.model.links if link.frame <= 4)
    model = left.model.model_copy(update={"joints": left.model.joints[:4], "links": links, "self_collisions": ()})
    short = left.model_copy(update={"model": model, "joints": left.joints[:4], "grippers": ()})
    pose = random_pose(robot, np.random.default_rng(seed))

    def centres(*arms):
        return CollisionModel(robot.model_copy(update={"arms": arms})).spheres(pose)[0]

    assert centres(short, right) == pytest.approx(np.vstack([centres(short), centres(right)]))
