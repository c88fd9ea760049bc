import json

import cv2
import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError
from r2a_ros.robot.action_spaces import FINGER_OPEN_M, STEP_M
from r2a_ros.robot.description import load_robot


def padded(jpegs):
    width = max(map(len, jpegs)) + 9
    return np.array([np.frombuffer(jpeg.ljust(width, b"\0"), np.uint8) for jpeg in jpegs])


def test_aloha_values_are_unchanged_and_folders_are_searched_in_counting_order(samples, robot):
    for number in (10, 2):
        samples.aloha(f"set/day/episode_{number}.hdf5", samples.motion(number))
    (samples.folder / "set/day/._episode_2.hdf5").write_text("a Mac's resource fork")
    (samples.folder / "set/day/episode_2_video.mp4").touch()
    (samples.folder / "set/day/loop").symlink_to(samples.folder / "set")
    corpus = load_demonstrations([samples.folder / "set"], robot)
    assert [each.name for each in corpus.demonstrations] == [f"set/day/episode_{n}.hdf5" for n in (2, 10)]
    first = corpus.demonstrations[0]
    np.testing.assert_array_equal([first.states, first.actions], samples.motion(2))
    assert (first.instruction, first.fps, first.images, corpus.skipped) == ("stack the cups", 50, None, [])


@pytest.mark.parametrize("inside", [True, False])
def test_base_actions_are_left_out_wherever_they_are_stored(samples, robot, inside):
    states, actions = samples.motion()
    base = np.ones((40, 2))
    motion = (states, np.hstack([actions, base]) if inside else actions)
    path = samples.aloha("episode_0.hdf5", motion, {} if inside else {"base_action": base})
    np.testing.assert_array_equal(load_demonstrations([path], robot).demonstrations[0].actions, actions)


def test_raw_and_jpeg_images_come_back_as_rgb(samples, robot):
    images = {
        "observations/images/cam_high": [samples.picture(frame) for frame in range(40)],
        "observations/images/cam_left_wrist": padded(samples.jpegs(40)),
        "observations/images/cam_right_wrist": padded(samples.jpegs(12)),
    }
    corpus = load_demonstrations([samples.aloha("episode_0.hdf5", extra=images, compress=True)], robot)
    for frame, views in zip([3, 30], corpus.demonstrations[0].images([3, 30]), strict=True):
        assert list(views) == ["cam_high", "cam_left_wrist"]
        assert all(samples.shows(image, frame) for image in views.values())
    assert any("cam_right_wrist is left out" in note for note in corpus.notes)


def test_jpeg_from_an_unknown_recorder_needs_its_colours_stated(samples, robot):
    path = samples.aloha("episode_0.hdf5", extra={"observations/images/cam_high": padded(samples.jpegs(40))})
    with pytest.raises(DataError, match="colours: rgb"):
        next(load_demonstrations([path], robot).demonstrations[0].images([5]))
    stated = load_demonstrations([samples.source(path, colours="bgr")], robot)
    assert samples.shows(next(stated.demonstrations[0].images([5]))["cam_high"], 5)


def test_a_damaged_image_is_met_only_when_streamed(samples, robot):
    images = {"observations/images/cam_high": np.zeros((40, 99), np.uint8)}
    corpus = load_demonstrations([samples.aloha("episode_0.hdf5", extra=images, compress=True)], robot)
    with pytest.raises(DataError, match=r"images of episode_0\.hdf5.*exclude"):
        next(corpus.demonstrations[0].images([0]))


@pytest.mark.parametrize("key", ["observations/qpos", "data/demo_0/obs/ee_states", "joint_action/vector"])
def test_truncated_oversized_and_non_finite_files_are_skipped_in_every_layout(samples, robot, key):
    samples.aloha("set/good.hdf5")
    cut = samples.hdf5("set/a.hdf5", {key: np.ones((400, 14))})
    cut.write_bytes(cut.read_bytes()[:9000])
    with h5py.File(samples.folder / "set/b.hdf5", "w") as file:
        file.create_dataset(key, (10**10, 14), "f4", chunks=True)
    others = ("action", "data/demo_0/actions", "data/demo_0/obs/gripper_states")
    beside = {name: np.ones((9, 7)) for name in others if name.startswith("data") == key.startswith("data")}
    samples.hdf5("set/c.hdf5", {key: np.full((9, 14), np.nan), **beside})
    corpus = load_demonstrations([samples.folder / "set"], robot)
    assert [each.name for each in corpus.demonstrations] == ["set/good.hdf5"]
    for each, reason in zip(corpus.skipped, ["truncated", "over the limit", "not finite"], strict=True):
        assert reason in each.reason


def test_libero_steps_become_pose_targets_for_the_state_before_them(samples):
    steps = np.zeros((30, 7))
    steps[:, 0] = np.linspace(0.2, 1, 30)
    steps[:, 6] = np.where(np.arange(30) < 20, -1, 1)
    poses = np.tile([0, 0.1, 1, 3.15, 0, 0], (30, 1))
    poses[:, 0] = np.cumsum(steps[:, 0]) * STEP_M
    images = np.zeros((30, 8, 8, 3), np.uint8)
    images[:, 0, 0, 0] = np.arange(30)
    demo = {"actions": steps, "obs/ee_states": poses, "obs/gripper_states": np.tile([0.04, -0.04], (30, 1))}
    demo["obs/agentview_rgb"] = images
    datasets = {f"data/demo_{number}/{key}": value for key, value in demo.items() for number in (0, 1)}
    path = samples.hdf5("task_demo.hdf5", {**datasets, "data/demo_1/rewards": np.zeros(30)})
    with h5py.File(path, "a") as file:
        file["data"].attrs["problem_info"] = json.dumps({"language_instruction": "open the drawer"})

    corpus = load_demonstrations([path], load_robot("libero"))
    (demo,) = corpus.demonstrations
    assert (demo.instruction, demo.fps, demo.actions.dtype) == ("open the drawer", 20, np.float32)
    np.testing.assert_allclose(demo.actions[:, :3], poses[1:, :3], atol=1e-6)
    assert Rotation.from_rotvec(demo.actions[0, 3:6]).approx_equal(Rotation.from_rotvec(poses[0, 3:]), 1e-5)
    np.testing.assert_allclose(demo.actions[[18, 19], 6], [FINGER_OPEN_M, 0])
    assert next(demo.images([7]))["agentview"][-1, -1, 0] == 7
    assert "failure" in corpus.skipped[0].reason


def test_classic_robotwin_takes_the_next_row_as_its_action(samples):
    states, _ = samples.motion()
    datasets = {"joint_action/vector": states, "observation/head_camera/rgb": np.array(samples.jpegs(40))}
    samples.hdf5("task/data/episode0.hdf5", datasets)
    (samples.folder / "task/instructions").mkdir()
    (samples.folder / "task/instructions/episode0.json").write_text('{"seen": ["lift the pot", "raise it"]}')
    (demo,) = load_demonstrations([samples.folder / "task"], load_robot("robotwin")).demonstrations
    np.testing.assert_array_equal(demo.actions[:-1], states[1:])
    assert demo.instruction == "lift the pot"
    assert samples.shows(next(demo.images([9]))["head_camera"], 9)


def test_newer_robotwin_obeys_the_colour_marker(samples):
    datasets = {"instructions": '["lift the pot"]', "vision/cam_head/colors": np.array(samples.jpegs(40))}
    standard = cv2.imencode(".jpg", samples.picture(9)[..., ::-1])[1].tobytes()
    marked = standard[:20] + b"\xff\xfe\x00\x0aXPL-RGB1" + standard[20:]
    datasets["vision/cam_left_wrist/colors"] = np.array([marked] * 40)
    for kind, values in zip(("state", "action"), samples.motion(), strict=True):
        parts = ("left_arm", "left_ee", "right_arm", "right_ee")
        for part, columns in zip(parts, np.hsplit(values, [6, 7, 13]), strict=True):
            datasets[f"{kind}/{part}_joint_states"] = columns
    (demo,) = load_demonstrations([samples.hdf5("e.hdf5", datasets)], load_robot("robotwin")).demonstrations
    np.testing.assert_array_equal([demo.states, demo.actions], samples.motion())
    views = next(demo.images([9]))
    assert demo.instruction == "lift the pot"
    assert samples.shows(views["head_camera"], 9) and samples.shows(views["left_camera"], 9)
