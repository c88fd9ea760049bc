from dataclasses import replace

import numpy as np
import pytest

from r2a_ros.messages import Reason
from r2a_ros.method.grippers import GraspSequence
from r2a_ros.method.normalizer import Normalizer, measure_scales
from r2a_ros.method.termination import TerminationDetector, measure_pauses


@pytest.fixture
def make_detector(odd_robot, make_demo):
    def make(wait_s=0):
        demos = [make_demo(seed, 0) for seed in range(10)]
        repeats = np.where(np.arange(len(demos[0].actions)) == 40, 1 + 20 * wait_s, 1)
        states, actions = (np.repeat(each, repeats, 0) for each in (demos[0].states, demos[0].actions))
        demos[0] = replace(demos[0], states=states, actions=actions)
        normalizer = Normalizer(odd_robot, **measure_scales(odd_robot, demos))
        task = measure_pauses(normalizer, demos), GraspSequence(odd_robot, demos, normalizer.travel)
        return TerminationDetector(odd_robot, normalizer, 20, task)

    return make


def observe(detector, commands):
    detector.observe(commands[:, [8, 2, 3, 4, 5, 6, 0, 1, 7]], commands)


def rest(detector, command, progress, ahead=None, confidence=1.0, empty_handed=False):
    """The first verdict while the robot rests at `command`, and after how long."""
    for step in range(1, 60):
        observe(detector, np.tile(command, (10, 1)))
        if verdict := detector.judge(
            np.tile(command if ahead is None else ahead, (20, 1)), progress, confidence, empty_handed
        ):
            return verdict, step / 2
    return None, np.inf


def test_a_demonstration_runs_to_its_end_and_then_has_finished(make_detector, make_demo):
    detector, actions = make_detector(), make_demo(100, 0).actions
    for step in range(len(actions)):
        observe(detector, actions[step, None])
        assert detector.judge(actions[step : step + 20], step / len(actions), 1.0) is None
    verdict, seconds = rest(detector, actions[-1], 1.0)
    assert verdict is Reason.FINISHED and seconds <= 2


@pytest.mark.parametrize(
    ("passed", "progress", "confidence", "empty_handed"),
    [(0.5, 0.5, 1.0, False), (0.5, 1.0, 0.2, False), (0.1, 1.0, 1.0, False), (0.5, 1.0, 1.0, True)],
)
def test_any_other_rest_is_a_stall(make_detector, make_demo, passed, progress, confidence, empty_handed):
    detector, actions = make_detector(), make_demo(100, 0).actions
    observe(detector, actions[:40])
    detector.judge(actions[40:], passed, 1.0)
    verdict, seconds = rest(detector, actions[-1], progress, None, confidence, empty_handed)
    assert verdict is Reason.STALLED and 4 <= seconds <= 5


def test_a_wait_that_a_demonstration_makes_is_no_stall(make_detector, make_demo):
    assert 18 <= rest(make_detector(wait_s=6), make_demo(100, 0).actions[40], 0.5)[1] < 25


def test_a_policy_that_is_about_to_move_or_is_driving_goes_on(make_detector, make_demo):
    actions = make_demo(100, 0).actions
    for ahead in (actions[-1], np.append(actions[40], [0.1, 0])):
        assert rest(make_detector(), actions[40], 0.5, ahead)[0] is None
