import sys
import threading
import types

import numpy as np
import pytest

from r2a_ros.errors import ConfigError, PolicyError
from r2a_ros.policies.urls import redact


@pytest.fixture
def own(monkeypatch):
    """The object behind the URL python:own_policy:make."""
    policy = types.SimpleNamespace(infer=lambda observation: [observation.state])
    monkeypatch.setitem(sys.modules, "own_policy", types.SimpleNamespace(make=lambda: policy))
    return policy


def test_a_module_in_the_working_directory_is_a_policy(load, observation, tmp_path, monkeypatch):
    (tmp_path / "counting_policy.py").write_text(
        "class Counting:\n"
        "    calls = 0\n"
        "    def reset(self): self.calls = 0\n"
        "    def infer(self, observation):\n"
        "        self.calls += 1\n"
        "        return [[self.calls] * 14]\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    policy = load("python:counting_policy:Counting")
    assert [policy.infer(observation)[0, 0] for _ in range(2)] == [1, 2]
    policy.reset()
    assert policy.infer(observation)[0, 0] == 1


def test_a_python_policy_that_hangs_misses_its_deadline_and_recovers(own, load, observation):
    release = threading.Event()
    own.infer = lambda observation: release.wait(30) and [observation.state]
    policy = load("python:own_policy:make", first_timeout_s=2)
    with pytest.raises(PolicyError, match="`first_timeout_s`"):
        policy.infer(observation)
    release.set()
    assert policy.infer(observation).shape == (1, 14)


@pytest.mark.parametrize(
    ("infer", "message"),
    [
        (lambda observation: observation.images["top"], "KeyError: 'top'"),
        (lambda _: None, "array of numbers"),
        (lambda _: {"actions": np.zeros((5, 14))}, "array of numbers"),
        (lambda _: [[0.0] * 14, [0.0]], "array of numbers"),
    ],
)
def test_a_python_policys_mistakes_become_policy_errors(own, load, observation, infer, message):
    own.infer = infer
    with pytest.raises(PolicyError, match=message):
        load("python:own_policy:make").infer(observation)


def test_a_closed_policy_says_so(own, load, observation):
    policy = load("python:own_policy:make")
    policy.close()
    with pytest.raises(PolicyError, match="closed"):
        policy.infer(observation)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("", "not a policy URL"),
        ("ws://localhost:8000", "openpi://HOST:PORT"),
        ("localhost:8000", "not a policy URL"),
        ("openpi://localhost:eighty", "not an address"),
        ("gr00t:localhost", "not an address"),
        ("python:policy.py", "python:MODULE:FACTORY"),
        ("python:no_such_module_here:make", "PYTHONPATH"),
        ("python:builtins:dict", r"infer\(observation\)"),
    ],
)
def test_a_wrong_url_gets_the_right_form(load, url, message):
    with pytest.raises(ConfigError, match=message):
        load(url)


@pytest.mark.parametrize(
    "url",
    ["openpi://s3cret@gpu:8000", "openpi://me:s3cret/@x@gpu:8000", "openpi://gpu:8000?token=s3cret"],
)
def test_a_token_in_a_url_is_refused_without_being_repeated(load, url):
    assert redact(url) == "openpi://gpu:8000"
    with pytest.raises(ConfigError, match="R2A_POLICY_TOKEN") as caught:
        load(url)
    assert "s3cret" not in str(caught.value)
