import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest

from r2a_ros.datasets import recording
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.errors import DataError
from r2a_ros.robot.description import Robot

STORAGES = ["SQLITE3", "MCAP"]
PAIR = Robot(name="pair", fps=10, state=("a", "b"), action=("a", "b"), arms=[{"name": "arm", "joints": ("a", "b")}])


def ramp(samples, times, received=None, stamps=None):
    """Joints a = t and b = 2t, listed in changing order."""
    for frame, time in enumerate(times):
        step = 1 if frame % 2 else -1
        message = samples.joint_state((stamps or times)[frame], ["a", "b"][::step], [time, 2 * time][::step])
        yield "/joint_states", (received or times)[frame], message


@pytest.mark.parametrize("storage", STORAGES)
def test_interbotix_topics_give_aloha_vectors_and_pictures(samples, robot, storage):
    states, actions = samples.motion()
    messages = list(samples.interbotix(states, actions))
    for frame in range(0, 40, 2):
        bgr, time = samples.picture(frame)[..., ::-1], frame / 50 - 0.001
        rows = np.pad(bgr.reshape(64, -1), ((0, 0), (0, 8))).ravel()
        raw = samples.message("sensor_msgs/Image", 64, 64, "bgr8", 0, 200, rows, stamp=0)
        jpeg = samples.message("sensor_msgs/CompressedImage", "jpeg", cv2.imencode(".jpg", bgr)[1].ravel(), stamp=0)
        messages.append(("/cam_high/camera/color/image_rect_raw", time, raw))
        messages.append(("/camera_wrist_left/color/image_raw/compressed", time, jpeg))
    (demo,) = load_demonstrations([samples.bag("run", messages, storage)], robot, "stack").demonstrations
    np.testing.assert_allclose([demo.states, demo.actions], [states, actions], atol=1e-4)
    for shown, views in zip([0, 10, 38], demo.images([0, 11, 39]), strict=True):
        assert samples.shows(views["cam_high"], shown) and samples.shows(views["cam_left_wrist"], shown)


def test_a_humble_bag_without_message_definitions_is_read(samples, robot):
    states, actions = samples.motion()
    path = samples.bag("run", samples.interbotix(states, actions))
    with closing(sqlite3.connect(path / "run.db3")) as database:
        database.executescript("drop table message_definitions; update schema set schema_version = 3")
    (demo,) = load_demonstrations([path], robot, "stack").demonstrations
    np.testing.assert_allclose(demo.actions, actions, atol=1e-4)


def test_without_commands_the_gripper_action_is_still_a_motor_angle(samples, robot):
    states, actions = samples.motion()
    path = samples.bag("run", samples.interbotix(states, actions, commands=False))
    (demo,) = load_demonstrations([path], robot, "stack").demonstrations
    np.testing.assert_allclose(demo.actions[:-1, :6], states[1:, :6], atol=1e-4)
    np.testing.assert_allclose(demo.actions[:-1, 6], states[1:, 6] ** 2, atol=1e-4)
    (stanford,) = load_demonstrations([samples.source(path, gripper="stanford")], robot, "stack").demonstrations
    finger_m = 0.0440 + states[-1, 6] * 0.0139
    assert stanford.states[-1, 6] == pytest.approx((finger_m - 0.01844) / (0.058 - 0.01844), abs=1e-4)


@pytest.mark.parametrize("clock", ["stamps", "receipt"])
def test_uneven_joint_states_alone_are_put_on_the_robots_clock(samples, clock):
    times = [0, *np.sort(np.random.default_rng(0).uniform(0, 2, 60)), 2]
    slowed = {"received": [7 * time for time in times]} if clock == "stamps" else {"stamps": [0] * 62}
    path = samples.bag("run", ramp(samples, times, **slowed))
    (demo,) = load_demonstrations([path], PAIR, "wave").demonstrations
    np.testing.assert_allclose(demo.states, np.outer(np.arange(21) / 10, [1, 2]), atol=1e-4)
    np.testing.assert_array_equal(demo.actions[:-1], demo.states[1:])


def test_joints_of_other_names_are_never_matched_by_position(samples):
    path = samples.bag("run", [("/joint_states", t, samples.joint_state(t, ["p", "q"], [t, t])) for t in (0, 0.2)])
    with pytest.raises(DataError, match="columns"):
        load_demonstrations([path], PAIR, "wave")
    source = samples.source(path, state={"columns": ["b", "a"]})
    assert len(load_demonstrations([source], PAIR, "wave").demonstrations) == 1


@pytest.mark.parametrize("storage", STORAGES)
def test_unsound_bags_are_skipped_with_their_reasons(samples, storage, monkeypatch):
    monkeypatch.setattr(recording, "MAX_FRAMES", 100)
    times = list(np.arange(30) / 10)
    (samples.folder / "set").mkdir()
    (cut,) = samples.bag("set/a", ramp(samples, times), storage).glob("a.*")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    samples.bag("set/b", ramp(samples, list(np.arange(101) / 10)), storage)
    samples.bag("set/c", ramp(samples, [*times[:-1], np.nan], times, times), storage)
    samples.bag("set/d", ramp(samples, [*times, 9]), storage)
    samples.bag("set/e", [("/chatter", 0, samples.message("std_msgs/String", "hello"))], storage)
    (samples.bag("set/f", ramp(samples, times), storage) / "metadata.yaml").unlink()
    corpus = load_demonstrations([samples.folder / "set"], PAIR, "wave")
    expected = ["damaged", "over the limit", "not finite", "gap of 6.1 s", "no JointState"]
    assert all(part in each.reason for part, each in zip(expected, corpus.skipped, strict=True))
    assert [len(each.states) for each in corpus.demonstrations] == [30]


def test_a_bag_that_opens_but_holds_a_damaged_message_is_skipped(samples):
    (samples.folder / "set").mkdir()
    bags = [samples.bag(f"set/{name}", ramp(samples, list(np.arange(30) / 10))) for name in "ab"]
    with closing(sqlite3.connect(bags[0] / "a.db3")) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 20) WHERE id = 15")
    corpus = load_demonstrations([samples.folder / "set"], PAIR, "wave")
    assert ["damaged" in each.reason for each in corpus.skipped] == [True]
    assert len(corpus.demonstrations) == 1
