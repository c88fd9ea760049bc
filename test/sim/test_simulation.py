import importlib.util
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros.errors import ConfigError, DataError
from r2a_ros.robot.kinematics import Chain, joint_values, named_pose
from r2a_ros.sim.layout import ZONES
from r2a_ros.sim.shifts import SHIFTS, STRENGTHS
from r2a_ros.sim.simulation import CAMERAS, Simulation
from r2a_ros.sim.tasks import TASKS

VISUAL = ("camera", "light", "background", "noise")
seeds, tasks = st.integers(0, 2**31), st.sampled_from(list(TASKS))


def test_the_arms_are_where_the_robot_description_says(simulation, robot):
    pose = np.full(14, 0.5)
    pose[robot.action_index(robot.joints)] = np.random.default_rng(0).uniform(-1, 1, 12)
    simulation.set_pose(pose)
    assert simulation.state == pytest.approx(pose)
    for arm in robot.arms:
        frame = Chain(arm).frames(pose[None, robot.action_index(arm.joints)])[0, -1]
        hand = simulation.data.body(f"{arm.name}_hand")
        assert hand.xpos == pytest.approx(frame[:3, 3])
        assert hand.xmat == pytest.approx(frame[:3, :3].ravel())


def test_the_servos_reach_their_targets_without_sagging(simulation, robot):
    simulation.reset("hand_over", 0)
    target = named_pose(robot, "start", np.full(14, 0.25))
    for _ in range(30):
        simulation.step(target)
    assert simulation.state == pytest.approx(target, abs=2e-3)


def test_an_arm_in_the_table_is_reported(simulation):
    simulation.reset("hand_over", 0)
    pose = simulation.state
    pose[:6] = (0, 0.9, 0, 0, 0.6, 0)
    simulation.set_pose(pose)
    assert any("table" in pair for pair in simulation.arm_contacts())


@given(tasks, seeds, st.sampled_from(SHIFTS), st.sampled_from(STRENGTHS))
def test_every_scene_starts_clear_still_and_unsolved(simulation, robot, task, seed, shift, strength):
    simulation.reset(task, seed, shift, strength)
    start = simulation.state
    joints = start[robot.state_index(robot.joints)]
    assert (joint_values(robot, "lower") < joints).all() and (joints < joint_values(robot, "upper")).all()
    for _ in range(12):
        simulation.step(start)
    assert not simulation.arm_contacts() and not simulation.success
    assert set(ZONES) <= set(simulation.layout)
    for name, place in simulation.layout.items():
        assert simulation.data.body(name).xpos[:2] == pytest.approx(place[:2], abs=2e-3)


@pytest.mark.parametrize("shift", SHIFTS)
def test_a_scene_repeats_exactly_and_leaves_nothing_behind(simulation, shift):
    def look(shift):
        instruction = simulation.reset("banana_to_pot", 4, shift, 5)
        simulation.step(simulation.state)
        return instruction, *(image.tobytes() for image in simulation.render().values())

    plain, shifted = look("none"), look(shift)
    assert look("none") == plain and look(shift) == shifted
    assert (shifted != plain) == (shift != "none")


@pytest.mark.parametrize("shift", VISUAL)
def test_a_visual_shift_grows_with_strength_and_moves_nothing(simulation, shift):
    simulation.reset("cube_to_drawer", 1)
    plain, positions = simulation.render(), simulation.snapshot()
    changes = []
    for strength in (1, 5):
        simulation.reset("cube_to_drawer", 1, shift, strength)
        assert (simulation.snapshot() == positions).all()
        changes.append([np.abs(image - plain[name].astype(int)).mean() for name, image in simulation.render().items()])
    assert min(changes[0]) > 0 and np.less(*changes).all()


@given(tasks, seeds, st.sampled_from(STRENGTHS))
def test_start_and_layout_shifts_go_as_far_as_documented(simulation, task, seed, strength):
    simulation.reset(task, seed)
    usual, item = simulation.state, TASKS[task].item
    assert ZONES[item].holds(simulation.layout[item])
    simulation.reset(task, seed, "start", strength)
    assert np.linalg.norm((simulation.state - usual).reshape(2, 7), axis=1) == pytest.approx(0.3 * strength)
    simulation.reset(task, seed, "layout", strength)
    assert not ZONES[item].holds(simulation.layout[item])
    assert len(simulation.layout) == len(ZONES) + strength


def test_images_are_upright_rgb_and_show_the_cube(simulation):
    simulation.reset("cube_to_drawer", 0)
    images = simulation.render()
    assert tuple(images) == CAMERAS
    for image in images.values():
        assert image.shape == (480, 640, 3) and image.dtype == np.uint8
        rows, columns = np.nonzero((image[..., 0] > 120) & (image[..., 1:] < 40).all(axis=-1))
        assert len(rows) > 50 and columns.mean() > 300
        arms = (image.max(axis=-1) < 60).mean(axis=1)
        assert arms[:160].mean() > 2 * arms[320:].mean()


def test_a_snapshot_is_drawn_as_it_was(simulation):
    simulation.reset("hand_over", 0)
    before, snapshot = simulation.render()["cam_low"], simulation.snapshot()
    simulation.set_pose(simulation.state + 0.2)
    assert (simulation.render(snapshot)["cam_low"] == before).all()
    assert (simulation.render()["cam_low"] != before).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("handover", 0), "Did you mean 'hand_over'"),
        (("hand_over", -1), "seed"),
        (("hand_over", 0, "lights"), "Did you mean 'light'"),
        (("hand_over", 0, "light", 6), "1 to 5"),
    ],
)
def test_a_wrong_scene_is_refused(simulation, arguments, message):
    with pytest.raises(ConfigError, match=message):
        simulation.reset(*arguments)


@pytest.mark.parametrize("action", [np.zeros(16), np.full(14, np.nan)])
def test_a_wrong_action_is_refused(simulation, action):
    with pytest.raises(DataError, match="14 finite"):
        simulation.step(action)


def test_missing_meshes_name_their_package(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match="pip install gym-aloha"):
        Simulation()


def test_a_missing_egl_driver_names_its_package(tmp_path):
    environment = {
        **os.environ,
        "MUJOCO_GL": "",
        "__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json"),
    }
    code = "from r2a_ros.sim.simulation import Simulation; Simulation().render()"
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "ConfigError" in result.stderr and "apt install libegl1" in result.stderr
