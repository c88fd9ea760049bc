import av
import numpy as np
import pytest

from r2a_ros.errors import BlindCameraError
from r2a_ros.method.alignment.camera_monitor import CameraMonitor, blind_cameras

SHAPE = (480, 640, 3)


def noisy(level, sigma, seed=0):
    return np.random.default_rng(seed).normal(level, sigma, SHAPE).clip(0, 255).astype(np.uint8)


def follow(robot, pictures, camera="cam_high", joint=0, speed=0.5):
    """Shows a picture every half second, while one joint turns."""
    monitor = CameraMonitor(robot, {}, 0.5)
    for query, picture in enumerate(pictures):
        monitor.check(query / 2, speed * query / 2 * np.eye(14)[joint], {camera: picture})
    return len(pictures)


@pytest.mark.parametrize(
    ("picture", "word"),
    [(noisy(0, 0), "black"), (noisy(4, 3), "black"), (noisy(255, 0), "blank"), (noisy((0, 135, 0), 0), "blank")],
)
def test_a_black_or_blank_camera_is_named_at_once(robot, picture, word):
    with pytest.raises(BlindCameraError, match=f"cam_high is {word}"):
        follow(robot, [picture])


@pytest.mark.parametrize("cycle", [1, 2, 3])
def test_pictures_that_come_round_again_while_the_arm_moves_are_named(robot, cycle):
    pictures = [noisy(120, 20, seed % cycle) for seed in range(cycle + 1)]
    with pytest.raises(BlindCameraError, match="cam_high repeats"):
        follow(robot, pictures)


def test_a_still_scene_and_an_idle_arms_camera_may_repeat(robot):
    assert follow(robot, [noisy(120, 20)] * 6, speed=0.01)
    assert follow(robot, [noisy(120, 20)] * 6, "cam_right_wrist", joint=0)


@pytest.mark.parametrize("level", [25, 128, 235])
def test_a_wrist_camera_close_to_a_plain_surface_is_not_blind(robot, level):
    assert follow(robot, [noisy(level, 1.5, seed) for seed in range(4)], "cam_left_wrist")


def frames(path):
    with av.open(str(path)) as video:
        return [
            frame.to_ndarray(format="rgb24") for index, frame in enumerate(video.decode(video=0)) if index % 20 == 0
        ]


def test_real_footage_raises_no_alarm_until_two_cameras_are_swapped_or_one_is_covered(outside_data):
    folders = {"high": "aloha", "side": "franka", "wrist": "dobot-wrist"}
    videos = {name: sorted((outside_data / "footage" / each).iterdir())[:3] for name, each in folders.items()}
    references = {name: frames(videos[name][0])[0] for name in ("high", "side")}
    for episode in zip(*(paths[1:] for paths in videos.values()), strict=True):
        pictures = list(zip(*map(frames, episode), strict=False))
        assert not [
            each for row in pictures for each in blind_cameras(dict(zip(folders, row, strict=True)), references)
        ]
        high, side, wrist = pictures[0]
        swapped = list(blind_cameras({"high": wrist, "side": side, "wrist": high}, references))
        assert [sentence.split(" did")[0] for sentence in swapped] == ["wrist shows what high"]
        assert "high is blank" in next(blind_cameras({"high": noisy(150, 3)}, references))
