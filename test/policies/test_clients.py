import dataclasses
import logging
import threading
import traceback

import numpy as np
import pytest

from r2a_ros.errors import PolicyError
from r2a_ros.policies.policy import Observation
from r2a_ros.robot.action_spaces import STEP_M
from r2a_ros.robot.description import load_robot


def only(*names):
    return pytest.mark.parametrize("server", names, indirect=True)


def test_the_chunk_comes_back_in_the_robots_columns(server, load, observation):
    policy = load(server.url)
    for _ in range(2):
        assert (policy.infer(observation) == np.tile(observation.state, (5, 1))).all()


def test_a_slow_call_fails_and_its_late_answer_is_never_used(server, load, observation):
    policy, healthy, release = load(server.url, timeout_s=2), server.answer, threading.Event()
    policy.infer(observation)
    server.answer = lambda state: release.wait(30) and healthy(state)
    with pytest.raises(PolicyError, match=r"within 2 s.*`timeout_s`"):
        policy.infer(observation)
    release.set()
    later = dataclasses.replace(observation, state=observation.state + 1)
    assert (policy.infer(later)[0] == later.state).all()


@only("openpi", "gr00t", "stablevla")
def test_the_first_call_has_a_longer_deadline(server, load, observation):
    healthy = server.answer
    server.answer = lambda state: threading.Event().wait(0.2) or healthy(state)
    assert load(server.url, timeout_s=0.05).infer(observation).shape == (5, 14)


@only("openpi", "gr00t", "stablevla")
def test_a_dead_server_is_named_and_is_used_once_it_is_back(server, load, observation):
    server.stop()
    policy = load(server.url)
    policy.reset()
    with pytest.raises(PolicyError, match=f"Cannot reach the policy {server.url}.*Start its server"):
        policy.infer(observation)
    server.start()
    assert policy.infer(observation).shape == (5, 14)


def test_a_restart_between_calls_goes_unnoticed(server, load, observation):
    policy = load(server.url)
    policy.infer(observation)
    server.stop()
    server.start()
    assert policy.infer(observation).shape == (5, 14)


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        (np.zeros((5, 13)), "has shape"),
        (np.zeros((5, 32)), "has shape"),
        (np.zeros((0, 14)), "has shape"),
        (np.zeros(14), "has shape"),
        (np.full((5, 14), np.nan), "NaN"),
        (np.full((5, 14), 1e300), "infinity"),
        (np.zeros((2001, 14)), "at most 2,000"),
    ],
)
def test_a_wrong_chunk_is_refused_and_the_next_call_works(server, load, observation, chunk, message):
    policy, healthy = load(server.url), server.answer
    server.answer = lambda _: chunk
    with pytest.raises(PolicyError, match=message):
        policy.infer(observation)
    server.answer = healthy
    assert policy.infer(observation).shape == (5, 14)


@only("openpi", "gr00t", "stablevla")
def test_an_oversized_reply_is_refused(server, load, observation):
    server.answer = lambda _: np.zeros((1, 14, 150_000))
    with pytest.raises(PolicyError, match=r"16,?000,?000 bytes"):
        load(server.url).infer(observation)


def test_the_servers_error_is_shown_and_the_token_is_not(server, load, observation, monkeypatch, caplog):
    def fail(_):
        raise RuntimeError(f"CUDA out of memory for {server.tokens[-1]}")

    monkeypatch.setenv("R2A_POLICY_TOKEN", token := "s3cret-value")
    caplog.set_level(logging.DEBUG)
    server.answer = fail
    with pytest.raises(PolicyError, match="CUDA out of memory") as caught:
        load(server.url).infer(observation)
    assert server.tokens[-1].endswith(token)
    ours = [record.getMessage() for record in caplog.records if record.name != "websockets.server"]
    assert token not in "".join(traceback.format_exception(caught.value) + ours)


@only("openpi", "stablevla")
def test_the_call_after_a_servers_error_works_whether_or_not_it_hung_up(server, load, observation):
    def fail(_):
        raise RuntimeError("busy")

    policy, healthy = load(server.url), server.answer
    server.answer = fail
    for _ in range(2):
        with pytest.raises(PolicyError, match="busy"):
            policy.infer(observation)
    server.answer = healthy
    assert policy.infer(observation).shape == (5, 14)


def test_proxies_in_the_environment_are_ignored(server, load, observation, monkeypatch):
    proxy = type(server)().start()
    for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    try:
        load(server.url).infer(observation)
    finally:
        proxy.stop()
    assert (len(server.requests), proxy.requests) == (1, [])


@only("openpi")
def test_openpi_gets_padded_channel_first_images_under_a_short_config(server, load, observation):
    load(server.url, timeout_s=30).infer(observation)
    request = server.requests[0]
    assert request["prompt"] == observation.instruction
    assert list(request["images"]) == list(observation.images)
    image = request["images"]["cam_high"]
    assert (image.shape, image.dtype) == ((3, 224, 224), np.uint8)
    assert np.flatnonzero(image.any(axis=(0, 2))).tolist() == list(range(28, 196))


@only("gr00t", "gr00t_flat")
def test_gr00t_is_reset_once_an_episode_and_gets_only_its_own_form_after_the_first_call(server, load, observation):
    policy = load(server.url)
    policy.reset()
    policy.infer(observation)
    policy.infer(observation)
    request = server.requests[1]
    assert server.resets == 1
    assert ("video" in request) != server.flat
    image = request["video.cam_high"] if server.flat else request["video"]["cam_high"]
    assert (image == observation.images["cam_high"][None, None]).all()
    text = request["task"] if server.flat else request["language"]["task"][0]
    assert text == [observation.instruction]


@only("gr00t")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"cameras": ["front"]}, r"\['front'\].*`cameras`"),
        ({"groups": {"arms": 14}}, r"'arms'.*`groups`"),
        ({"groups": {"left_arm": 6}}, "must cover"),
        ({"frames": [-15, 0]}, "only step 0"),
    ],
)
def test_gr00t_keys_that_cannot_be_matched_are_named(server, load, observation, change, message):
    vars(server).update(change)
    with pytest.raises(PolicyError, match=message):
        load(server.url).infer(observation)


@only("stablevla")
def test_stablevlas_bare_error_points_to_its_log(server, load, observation):
    server.answer = lambda _: "error"
    with pytest.raises(PolicyError, match="server's own log"):
        load(server.url).infer(observation)


@only("openpi", "gr00t_flat", "stablevla")
def test_each_libero_preset_gives_the_same_absolute_targets(server, load):
    robot = load_robot("libero")
    server.cameras = ["image", "wrist_image"]
    server.groups = dict.fromkeys(["x", "y", "z", "roll", "pitch", "yaw", "gripper"], 1)
    closed, opened = (1, -1) if server.scheme == "openpi" else (0, 1)
    server.answer = lambda _: np.array([[1.0, 0, 0, 0, 0, 0, opened], [1.0, 0, 0, 0, 0, 0, closed]])
    state = np.array([0, 0, 1, 3.2, 0, 0, 0.04, -0.04])
    images = dict.fromkeys(robot.cameras, np.ones((16, 16, 3), np.uint8))
    targets = load(server.url, robot).infer(Observation(state, images, "open the drawer"))
    expected = [[STEP_M, 0, 1, 3.2, 0, 0, 0.04], [2 * STEP_M, 0, 1, 3.2, 0, 0, 0]]
    assert targets == pytest.approx(np.array(expected), abs=1e-6)
