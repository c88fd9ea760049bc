"""A session between a servo-like arm and a pipeline that only records what it is told."""

import types
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros.errors import PolicyError
from r2a_ros.messages import Match
from r2a_ros.parameters import PolicySettings
from r2a_ros.pipeline.correction import CorrectedChunk
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import load_robot
from r2a_ros.robot.planning import plan_path
from r2a_ros.robot.ranges import PlausibleRange
from r2a_ros.serving.session import Session, SessionSettings

ROBOT = load_robot("robotwin").model_copy(update={"base": ("forward", "turn")})
HOME, AWAY = np.zeros(14), np.array([1.0, -0.5, 0, 0, 0, 0, 0] * 2)


class Recorder:
    """Stands in for a model's components, and for the stages that would use them."""

    robot, fps, state_range = ROBOT, 50, np.outer([0, 1], np.ones(14))
    plausible = PlausibleRange(ROBOT, state_range)
    aligner = types.SimpleNamespace(references={})

    def __init__(self):
        self.rectified, self.episode = 0, None
        self.matcher = types.SimpleNamespace(match=lambda _: Match(np.ones(1), 1), lookup=lambda _: None)

    def warm_up(self, **_):
        pass

    def grips(self, match, state):
        return np.full(2, np.nan)

    def start_path(self, match, state, command):
        self.rectified += 1
        return plan_path(ROBOT, state, HOME, 50) if state.any() else np.empty((0, 14))

    def observe(self, query):
        if self.episode != query.episode:
            self.episode, self.instruction, self.states = query.episode, query.instruction, []
        self.states += list(query.states)

    def answer(self, chunk):
        return CorrectedChunk(chunk, types.SimpleNamespace(progress=0, confidence=0, gate=np.zeros(1)), 0, 0)


class Turning(Policy):
    """Turns one joint at `speed` a step, and drives the base."""

    speed, failing = 0.01, False

    def infer(self, observation):
        if self.failing:
            raise PolicyError("down")
        chunk = np.tile([*observation.state, 0.1, 0.1], (50, 1))
        chunk[:, 2] += self.speed * np.arange(1, 51)
        return chunk


class Client:
    def __init__(self, state=HOME, response=1.0, rate_hz=0, **settings):
        self.state, self.response, self.states, self.commands = state, response, [state], []
        self.policy, self.corrector = Turning(), Recorder()
        settings = SessionSettings(**settings, policy=PolicySettings(align=False, policy_rate_hz=rate_hz))
        with mock.patch("r2a_ros.serving.session.CorrectionStage", lambda *_: self.corrector):
            self.session = Session("test", self.corrector, self.policy, settings)

    def run(self, steps, instruction="go"):
        chunk = self.session.answer(Observation(self.state, {}, instruction)).actions
        for command in chunk[:steps, :14]:
            self.state = self.state + self.response * (command - self.state)
            self.states.append(self.state)
            self.commands.append(command)
        return chunk


@given(st.integers(1, 50))
def test_the_history_is_rebuilt_whatever_share_of_a_chunk_the_client_executes(steps):
    client = Client()
    for executed in (steps, steps, steps, 0):
        client.run(executed)
    assert np.array(client.corrector.states) == pytest.approx(np.array(client.states))


def test_time_passes_at_the_clients_habit_while_the_arm_is_still():
    client = Client()
    client.run(20)
    client.policy.speed = 0
    client.run(20)
    client.state = client.state + 1e-4
    client.run(0)
    assert len(client.corrector.states) == 41


def test_stated_steps_keep_time_for_an_arm_that_lags():
    client = Client(response=0.2, steps=25)
    for executed in (25, 25, 0):
        client.run(executed)
    assert len(client.corrector.states) == 51
    assert client.corrector.states[-1] == pytest.approx(client.state)


@given(st.integers(1, 50), st.sampled_from([1.0, 0.3]), st.booleans())
def test_the_path_comes_first_in_small_steps_with_the_base_still(steps, response, stated):
    client = Client(AWAY, response, steps=steps if stated else None)
    for _ in range(400):
        chunk = client.run(0)
        assert chunk.shape == (50, 16)
        if chunk[:, 14:].any():
            break
        client.run(steps)
    assert client.state == pytest.approx(HOME, abs=0.03)
    assert np.abs(np.diff([AWAY, *client.commands], axis=0)).max() < 0.05
    assert client.corrector.rectified == 1


def test_the_path_waits_for_an_arm_that_does_not_move():
    client = Client(AWAY, steps=25)
    for _ in range(40):
        client.state = client.state + 1e-5
        assert client.run(0)[0, :14] == pytest.approx(AWAY, abs=0.05)


def test_a_jump_starts_an_episode_but_a_blocked_arm_does_not():
    client = Client()
    for client.response in (1, 0.001, 1):
        client.run(50)
    assert client.corrector.rectified == 1
    client.state = HOME
    client.run(0)
    assert (client.corrector.rectified, len(client.corrector.states)) == (2, 1)


def test_a_new_instruction_in_mid_motion_changes_the_task_without_a_move_to_the_start():
    client = Client()
    client.run(25)
    client.run(25, "now the other one")
    assert (client.corrector.instruction, client.corrector.rectified) == ("now the other one", 1)


def test_a_request_that_failed_can_be_repeated():
    client = Client()
    client.run(25)
    client.policy.failing = True
    with pytest.raises(PolicyError):
        client.run(0)
    client.policy.failing = False
    client.run(0)
    client.run(0)
    assert len(client.corrector.states) == 26


def test_rectifying_can_be_turned_off():
    assert Client(AWAY, rectify=False).run(0)[:, 14:].all()


@pytest.mark.parametrize("rate_hz", [15, 100])
def test_a_client_at_another_rate_gets_the_path_and_gives_its_history_at_the_right_pace(rate_hz):
    client = Client(steps=10, rate_hz=rate_hz)
    for executed in (10, 10, 10, 0):
        client.run(executed)
    assert len(client.corrector.states) == 1 + 30 * 50 / rate_hz
    assert client.corrector.states[-1] == pytest.approx(client.state)
    moving = Client(AWAY, steps=5, rate_hz=rate_hz)
    while not moving.run(5)[:, 14:].any():
        pass
    assert len(moving.commands) / rate_hz == pytest.approx(2, abs=0.7)
