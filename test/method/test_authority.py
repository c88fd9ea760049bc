"""R2A corrects motion and never originates it, whatever the policy sends and whatever the networks answer."""

import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError
from r2a_ros.method.components import Components
from r2a_ros.method.store.folder import read_model
from r2a_ros.method.tuning import MOTION

BANANA = "put the banana in the pot"
ARMS = np.array([[0, 1, 2, 3, 4, 5], [7, 8, 9, 10, 11, 12]])

seeds = st.integers(0, 2**31)
lengths = st.integers(1, 120)


@pytest.fixture(scope="module")
def shipped():
    return read_model(share_path("models", "aloha_sim"))[1]


@pytest.fixture(scope="module")
def shown(shipped):
    return [demo for demo in shipped.demonstrations if demo.instruction == BANANA]


@pytest.fixture(scope="module")
def wild(shipped):
    """Gives a corrector whose networks answer with any reference and any gate."""
    components = Components(shipped)
    retrieval = components.retrieval

    def make(rng, max_gate=1.0):
        def answer(query):
            result = retrieval(query)
            shape, scale = result.reference.shape, 10 ** rng.uniform(-2, 3)
            noise = rng.normal(size=shape) if rng.random() < 0.5 else rng.normal(size=shape[2:]) + np.zeros(shape)
            gate = rng.choice([rng.random(shape), np.ones(shape)])
            return types.SimpleNamespace(**vars(result) | {"reference": scale * noise, "gate": gate})

        answer.graph = retrieval.graph
        components.retrieval = answer
        twin = Corrector(components, max_gate)
        twin.reset(BANANA)
        return twin

    return make


@settings(max_examples=100)
@given(seeds, st.lists(lengths, min_size=1, max_size=6), st.floats(0, 1))
def test_any_correction_of_any_chunks_is_bounded_by_the_policys_own_motion(wild, shown, seed, steps, max_gate):
    rng = np.random.default_rng(seed)
    corrector, command = wild(rng, max_gate), shown[0].actions[0].astype(float)
    demonstrated = np.max([np.abs(np.diff(demo.actions, axis=0)).max(0) for demo in shown], axis=0)
    for length in steps:
        moving = np.repeat(rng.random(2) < 0.7, 7) * (np.arange(length)[:, None] >= rng.integers(-length, length))
        velocity = rng.normal(size=14) + rng.choice([0, 0.3, 3]) * rng.normal(size=(length, 14))
        chunk = command + rng.choice([0, 0.3]) * rng.normal(size=14)
        chunk = chunk + np.cumsum(10 ** rng.uniform(-4, -1) * velocity * moving, axis=0)
        corrector.observe(command, command)
        result = corrector.correct(chunk)

        own = np.maximum.accumulate(np.linalg.norm((chunk - chunk[0])[:, ARMS], axis=2))[..., None]
        added, back = (result.actions - chunk)[:, ARMS], (command - chunk[0])[ARMS]
        assert (added >= np.minimum(back, 0) - MOTION.leverage * own - 1e-9).all()
        assert (added <= np.maximum(back, 0) + MOTION.leverage * own + 1e-9).all()
        speed, policy_speed = (np.abs(np.diff(each, axis=0)) for each in (result.actions, chunk))
        assert (speed <= np.maximum(policy_speed, demonstrated) + 1e-7).all()
        assert ((result.gate >= 0) & (result.gate <= max_gate)).all()
        np.testing.assert_allclose(result.actions, chunk + result.gate * (result.reference - chunk), atol=1e-9)
        command = result.actions[rng.integers(length)]


@settings(max_examples=25)
@given(seeds, st.integers(8, 100), st.sampled_from([0, 0.002, 0.02]), st.booleans(), st.booleans())
def test_a_policy_that_stands_still_is_never_walked_anywhere(wild, shown, seed, length, jitter, relative, driving):
    rng = np.random.default_rng(seed)
    corrector = wild(rng)
    helped = start = shown[0].actions[rng.integers(200)].astype(float)
    nudged = 0
    for _ in range(20):
        noise, played = rng.normal(0, jitter, (length, 14)), rng.integers(length)
        chunk = np.pad((helped if relative else start) + noise, ((0, 0), (0, 2 * driving)), constant_values=0.3)
        corrector.observe(helped, helped)
        actions = corrector.correct(chunk).actions[:, :14]
        nudged += np.abs(actions - chunk[:, :14]).max()
        helped = actions[played]
    assert nudged < 0.15


def test_a_moving_policy_is_redirected_up_to_the_cap(shipped, shown):
    demo = shown[0]
    truth = demo.actions[25:75]
    veering = truth + np.linspace(0, 0.6, 50)[:, None] * np.eye(14)[7]
    left = []
    for max_gate in (0, 0.2, 1):
        corrector = Corrector(Components(shipped), max_gate=max_gate)
        corrector.reset(BANANA)
        for step in range(1, 26):
            corrector.observe(demo.states[step], demo.actions[step - 1])
        left.append(abs(corrector.correct(veering).actions - truth)[-1, 7])
    assert left == pytest.approx([0.6, 0.48, 0.1], abs=0.1) and left[0] == pytest.approx(0.6)
    with pytest.raises(ConfigError, match="max_gate"):
        Corrector(Components(shipped), max_gate=1.5)
