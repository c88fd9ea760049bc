from dataclasses import replace

import numpy as np
import pytest

from r2a_ros.messages import Reason
from r2a_ros.method.grippers import GraspSequence
from r2a_ros.method.normalizer import Normalizer, measure_scales
from r2a_ros.method.termination import TerminationDetector, study_pace


@pytest.fixture
def watch(odd_robot, make_demo):
    def make(wait_s=0):
        demos = [make_demo(seed, 0) for seed in range(10)]
        repeats = np.where(np.arange(len(demos[0].actions)) == 40, 1 + 20 * wait_s, 1)
        demos[0] = replace(demos[0], actions=np.repeat(demos[0].actions, repeats, 0))
        normalizer = Normalizer(odd_robot, **measure_scales(odd_robot, demos))
        task = study_pace(normalizer, demos), GraspSequence(odd_robot, demos, normalizer.travel)
        return TerminationDetector(odd_robot, normalizer, 20, task)

    return make


def observe(ending, commands):
    ending.observe(commands[:, [8, 2, 3, 4, 5, 6, 0, 1, 7]], commands)


def rest(ending, pose, progress, ahead=None, confidence=1.0, empty_handed=False):
    """The first verdict while the robot rests at `pose`, and after how long."""
    for step in range(1, 60):
        observe(ending, np.tile(pose, (10, 1)))
        if verdict := ending.judge(
            np.tile(pose if ahead is None else ahead, (20, 1)), progress, confidence, empty_handed
        ):
            return verdict, step / 2
    return None, np.inf


def test_a_demonstration_runs_to_its_end_and_then_has_finished(watch, make_demo):
    ending, actions = watch(), make_demo(100, 0).actions
    for step in range(len(actions)):
        observe(ending, actions[step, None])
        assert ending.judge(actions[step : step + 20], step / len(actions), 1.0) is None
    verdict, seconds = rest(ending, actions[-1], 1.0)
    assert verdict is Reason.FINISHED and seconds <= 2


@pytest.mark.parametrize(
    ("passed", "progress", "confidence", "empty_handed"),
    [(0.5, 0.5, 1.0, False), (0.5, 1.0, 0.2, False), (0.1, 1.0, 1.0, False), (0.5, 1.0, 1.0, True)],
)
def test_any_other_rest_is_a_stall(watch, make_demo, passed, progress, confidence, empty_handed):
    ending, actions = watch(), make_demo(100, 0).actions
    observe(ending, actions[:40])
    ending.judge(actions[40:], passed, 1.0)
    verdict, seconds = rest(ending, actions[-1], progress, None, confidence, empty_handed)
    assert verdict is Reason.STALLED and 4 <= seconds <= 5


def test_a_wait_that_a_demonstration_makes_is_no_stall(watch, make_demo):
    assert 18 <= rest(watch(wait_s=6), make_demo(100, 0).actions[40], 0.5)[1] < 25


def test_a_policy_that_is_about_to_move_or_is_driving_goes_on(watch, make_demo):
    actions = make_demo(100, 0).actions
    for ahead in (actions[-1], np.append(actions[40], [0.1, 0])):
        assert rest(watch(), actions[40], 0.5, ahead)[0] is None
