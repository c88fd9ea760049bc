import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.kinematics import Chain, joint_values
from r2a_ros.sim.experts import GRASP_POINT, expert_actions, inverse_kinematics
from r2a_ros.sim.tasks import TASKS


def plan(simulation, task, seed, expert=None):
    simulation.reset(task, seed)
    rng = np.random.default_rng(seed)
    return expert_actions(simulation.robot, expert or task, simulation.layout, simulation.state, rng)


def ever_succeeds(simulation, actions):
    for action in [*actions, *[actions[-1]] * 25]:
        simulation.step(action)
        if simulation.success:
            return True
    return False


@given(st.floats(0.25, 0.45), st.floats(0, 0.5), st.floats(0.02, 0.2), st.floats(1, 1.6), st.floats(-1, 1))
def test_inverse_kinematics_reaches_the_pose(robot, x, y, z, pitch, yaw):
    rotation, arm = Rotation.from_euler("yz", [pitch, yaw]), robot.arms[0]
    frame = Chain(arm).frames(inverse_kinematics(arm, np.array([x, y, z]), rotation)[None])[0, -1]
    assert frame[:3] @ (GRASP_POINT, 0, 0, 1) == pytest.approx([x, y, z], abs=1e-6)
    assert frame[:3, :3] == pytest.approx(rotation.as_matrix(), abs=1e-6)


@settings(max_examples=15)
@given(st.sampled_from(list(TASKS)), st.integers(0, 2**31))
def test_experts_succeed_well_inside_the_bridges_limits(simulation, robot, task, seed):
    actions = plan(simulation, task, seed)
    joints = actions[:, robot.action_index(robot.joints)]
    assert (joint_values(robot, "lower") < joints).all() and (joints < joint_values(robot, "upper")).all()
    for order, limit in ((1, "max_velocity"), (2, "max_acceleration")):
        assert (np.abs(np.diff(joints, order, axis=0)) * robot.fps**order < 0.8 * joint_values(robot, limit)).all()
    assert CollisionModel(robot).clearance(actions[::5]).min() > 0.005
    assert ever_succeeds(simulation, actions)


@pytest.mark.parametrize("task", TASKS)
def test_a_held_item_keeps_the_fingers_apart(simulation, robot, task):
    grippers, held = robot.state_index(robot.grippers), []
    for action in plan(simulation, task, 0):
        simulation.step(action)
        held += list(simulation.state[grippers][action[grippers] < 0.01])
    assert 0.3 < min(held) < 0.55


@pytest.mark.parametrize(("task", "done"), list(zip(TASKS, np.roll(list(TASKS), 1), strict=True)))
def test_doing_another_task_is_no_success(simulation, task, done):
    assert not ever_succeeds(simulation, plan(simulation, task, 0, expert=done))


@pytest.mark.parametrize(("task", "gripper"), [("banana_to_pot", 13), ("hand_over", 13)])
def test_never_letting_go_is_no_success(simulation, task, gripper):
    actions = plan(simulation, task, 0)
    grasp = np.argmax(actions[:, gripper] < 0.01)
    release = grasp + np.argmax(actions[grasp:, gripper] > 0.01)
    assert not ever_succeeds(simulation, actions[:release])


def test_an_open_drawer_or_an_empty_one_is_no_success(simulation):
    actions = plan(simulation, "cube_to_drawer", 0)
    assert not ever_succeeds(simulation, actions[:-60])
    actions = plan(simulation, "cube_to_drawer", 0)
    actions[:, 6] = 1
    assert not ever_succeeds(simulation, actions)
    assert simulation.data.joint("drawer").qpos[0] > 0.1
