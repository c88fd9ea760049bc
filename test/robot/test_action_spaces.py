import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from r2a_ros.robot.action_spaces import STEP_M, STEP_RAD, action_space
from r2a_ros.robot.description import load_robot

LIBERO = load_robot("libero")
DOWN = np.array([0.0, 0.0, 1.0, np.pi, 0.0, 0.0, 0.04, -0.04])
chunks = arrays(np.float64, (8, 7), elements=st.floats(-1, 1))


@given(chunks, arrays(np.float64, 3, elements=st.floats(-4, 4)))
def test_deltas_survive_the_round_trip_from_any_orientation(chunk, rotation):
    state = np.concatenate([DOWN[:3], rotation, DOWN[6:]])
    assert action_space(LIBERO).native_chunk(state, action_space(LIBERO).chunk_targets(state, chunk)) == pytest.approx(
        chunk, abs=1e-6
    )


@given(chunks)
def test_targets_are_continuous_around_a_gripper_pointing_down(chunk):
    rotations = np.vstack([DOWN[3:6], action_space(LIBERO).chunk_targets(DOWN, chunk)[:, 3:6]])
    assert np.linalg.norm(np.diff(rotations, axis=0), axis=1).max() < 0.6


def test_a_turn_is_about_the_world_axis_and_not_a_sum_of_vectors():
    target = action_space(LIBERO).chunk_targets(DOWN, np.tile([0, 0, 0, 0, 0, 1.0, -1], (5, 1)))[-1]
    rotation = Rotation.from_rotvec(target[3:6])
    assert rotation.apply([0, 0, 1]) == pytest.approx([0, 0, -1])
    assert rotation.apply([1, 0, 0]) == pytest.approx([np.cos(5 * STEP_RAD), np.sin(5 * STEP_RAD), 0])


def test_both_spellings_of_one_rotation_give_one_state():
    states = np.tile(DOWN, (2, 1))
    states[:, 3] = np.pi + 0.1, 0.1 - np.pi
    assert action_space(LIBERO).canonical_states(states) == pytest.approx(states[[0, 0]])
    assert action_space(LIBERO).canonical_states(states[1]) == pytest.approx(states[0])


def test_a_far_target_is_approached_at_full_speed_without_overshoot():
    target = np.append(DOWN[:6], 0.04)
    target[0] += 2.5 * STEP_M
    assert action_space(LIBERO).native_chunk(DOWN, np.tile(target, (4, 1)))[:, 0] == pytest.approx([1, 1, 0.5, 0])


def test_recorded_actions_start_from_their_own_states_and_grippers_become_finger_positions():
    actions = np.array([[1.0, 0, 0, 0, 0, 0, -1], [1.0, 0, 0, 0, 0, 0, 1]])
    targets = action_space(LIBERO).step_targets(np.tile(DOWN, (2, 1)), actions)
    assert targets[:, 0] == pytest.approx([STEP_M, STEP_M])
    assert targets[:, 6] == pytest.approx([0.04, 0])


def test_joint_targets_are_left_alone():
    robot, chunk = load_robot("robotwin"), np.random.default_rng(0).normal(size=(5, 14))
    assert (action_space(robot).chunk_targets(chunk[0], chunk) == chunk).all()
    assert (action_space(robot).native_chunk(chunk[0], chunk) == chunk).all()
