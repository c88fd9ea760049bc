"""Simulated episodes in which the policy, or its cameras, give the arms no reason to move."""

import types

import numpy as np
import pytest

from r2a_ros.config import share_path
from r2a_ros.evaluation.episode import EpisodeRunner
from r2a_ros.evaluation.trials import Trial
from r2a_ros.method.components import Components
from r2a_ros.method.store.folder import read_model
from r2a_ros.policies.loading import load_policy
from r2a_ros.sim.simulation import Simulation
from r2a_ros.sim.tasks import TASKS


@pytest.fixture(scope="module")
def simulation():
    simulation = Simulation()
    yield simulation
    simulation.close()


@pytest.fixture(scope="module")
def stand_in(simulation):
    return load_policy("demo", simulation.robot)


@pytest.fixture(scope="module")
def run(simulation):
    """Gives an unshifted episode's outcome, and how far its furthest joint was sent."""
    components = Components.load(share_path("models", "aloha_sim"), simulation.robot)

    def run(infer, task="banana_to_pot", method="r2a"):
        runner = EpisodeRunner(simulation, types.SimpleNamespace(infer=infer, reset=lambda: None), components)
        outcome = runner.run(Trial("none", method, task, 0))
        return outcome, np.delete(np.ptp(runner.trace.commands or [np.zeros(14)], axis=0), [6, 13]).max()

    return run


@pytest.mark.parametrize("task", TASKS)
def test_a_policy_that_holds_still_stays_put_and_stalls(run, task):
    outcome, travel = run(lambda seen: np.tile(seen.state, (50, 1)), task)
    assert travel < 0.15 and outcome.reason == "stalled"


def test_a_policy_that_only_trembles_is_not_corrected(run):
    def travel(method):
        rng = np.random.default_rng(0)
        return run(lambda seen: seen.state + rng.normal(0, 0.005, (50, 14)), method=method)[1]

    assert travel("r2a") == pytest.approx(travel("no_blending"), abs=1e-6)


def test_the_arms_stay_put_while_the_policy_drives_only_the_base(run):
    speeds = iter([0.2] * 12)
    outcome, travel = run(lambda seen: np.tile([*seen.state, next(speeds, 0), 0], (50, 1)))
    assert travel < 0.15 and outcome.reason == "stalled" and outcome.seconds > 8


@pytest.mark.parametrize("grips", ["never", "on air", "for good"])
def test_the_demonstrated_motion_without_its_grasp_and_release_is_not_finished(run, grips):
    actions = read_model(share_path("models", "aloha_sim"))[1].demonstrations[0].actions.copy()
    closed = actions[:, 13] < 0.5
    actions[:, 13] = {"never": 1, "on air": ~np.roll(closed, 30), "for good": ~np.maximum.accumulate(closed)}[grips]
    asked = iter(range(-25, 10_000, 25))
    outcome, travel = run(lambda seen: actions.take(next(asked) + np.arange(50), 0, mode="clip"), method="no_recovery")
    assert travel > 1 and not outcome.success and outcome.reason == "stalled"


@pytest.mark.parametrize("fault", ["black", "swapped", "repeating"])
def test_a_blind_policy_is_stopped_before_it_gets_far(run, simulation, stand_in, monkeypatch, fault):
    render, first = simulation.render, {}

    def faulty(snapshot):
        high, low = render(snapshot).values()
        high = {"black": 0 * high, "swapped": low, "repeating": first.setdefault("high", high)}[fault]
        return {"cam_high": high, "cam_low": first["high"] if fault == "swapped" else low}

    monkeypatch.setattr(simulation, "render", faulty)
    outcome, travel = run(stand_in.infer)
    assert travel < (1 if fault == "repeating" else 1e-9) and outcome.seconds < 1 and not simulation.arm_contacts()
    assert outcome.reason == "blind_camera" and "cam_high" in outcome.detail


def test_a_miss_is_not_called_finished_with_retries_off(run, stand_in):
    def aiming_wide(seen):
        chunk = stand_in.infer(seen)
        chunk[:, 7] += 0.1 * (seen.state[13] > 0.6)
        return chunk

    outcome, _ = run(aiming_wide, method="no_recovery")
    assert not outcome.success and outcome.reason != "finished"
