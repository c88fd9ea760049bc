from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.errors import PlanningError
from r2a_ros.method import rectifier
from r2a_ros.method.components import Components

STATE_JOINTS, JOINTS, GRIPPERS = [6, 7, 1, 2, 3], [0, 1, 2, 3, 4], [5, 6]


def displaced(demo, by):
    state = demo.states[0].astype(float)
    state[STATE_JOINTS] += by
    return state


def test_familiar_starts_cause_no_motion(corrector, make_demo):
    for demo in map(make_demo, [0, 1, *range(1000, 1010)]):
        corrector.reset(demo.instruction)
        assert corrector.rectify(demo.states[0]).shape == (0, 9)


def test_the_start_depends_on_the_instruction(corrector, make_demo):
    corrector.reset(make_demo(1).instruction)
    assert corrector.starts.shape == (20, 9)
    assert corrector.rectify(make_demo(0).states[0])[-1, [0, 2, 3, 4]] == pytest.approx([30] * 4, abs=8)


@given(st.lists(st.floats(-200, 200), min_size=5, max_size=5).filter(lambda by: max(map(abs, by)) > 30))
def test_any_pose_is_led_to_a_familiar_one_within_the_demonstrated_range(corrector, make_demo, by):
    demo = make_demo(1000)
    corrector.reset(demo.instruction)
    state = displaced(demo, by)
    path = corrector.rectify(state)
    assert path[0, JOINTS] == pytest.approx(state[STATE_JOINTS], abs=1)
    assert (path[-1] >= corrector.starts.min(0) - 1e-6).all()
    assert (path[-1] <= corrector.starts.max(0) + 1e-6).all()
    state[STATE_JOINTS] = path[-1, JOINTS]
    assert len(corrector.rectify(state)) == 0


def test_the_goal_lies_on_the_side_that_the_arm_comes_from(corrector, make_demo):
    corrector.reset(make_demo(0).instruction)
    low, high = (corrector.rectify(displaced(make_demo(0), [0, 0, by, 0, 0]))[-1, 2] for by in (-50, 50))
    assert low < corrector.starts[:, 2].mean() < high


def test_starts_without_any_spread_work(model, make_demo):
    first = make_demo(0)
    alike = [replace(demo, states=np.vstack([first.states[:1], demo.states[1:]])) for demo in model.demonstrations]
    for demonstrations in (alike, alike[:1]):
        corrector = Corrector(Components(replace(model, demonstrations=demonstrations)))
        corrector.reset(first.instruction)
        assert len(corrector.rectify(displaced(first, 0.5))) == 0
        assert corrector.rectify(displaced(first, 50))[-1, JOINTS] == pytest.approx(first.states[0, STATE_JOINTS])


@pytest.mark.parametrize("by", [0, 50])
def test_only_unfamiliar_empty_grippers_move_and_only_once_the_arms_have_arrived(model, make_demo, by):
    on_an_object = np.where(np.isin(range(9), [4, 5]), 50, -np.inf).astype("f4")
    shown = [replace(demo, states=np.maximum(demo.states, on_an_object)) for demo in model.demonstrations]
    corrector = Corrector(Components(replace(model, demonstrations=shown)))
    corrector.reset(make_demo(0).instruction)
    state = displaced(make_demo(0), by)
    state[[4, 5]] = 95, 10
    path = corrector.rectify(state)
    assert path[:, 5] == pytest.approx(95)
    assert path[-1, 6] == pytest.approx(100)
    assert np.ptp(path[path[:, 6] > 10.001][:, JOINTS], axis=0).max() < 1e-9


@pytest.mark.parametrize("command", [None, [0, 7, 50, 50, 50, 10, 10, 7, 7]])
def test_a_closed_gripper_stays_closed_where_the_demonstrations_hold_things_too_thin_to_feel(
    corrector, make_demo, command
):
    corrector.reset(make_demo(0).instruction)
    state = displaced(make_demo(0), 50)
    state[[4, 5]] = 10
    path = corrector.rectify(state, command)
    assert len(path) and path[:, GRIPPERS] == pytest.approx(10, abs=0.01)


def test_a_blocked_goal_gives_way_to_the_next_and_no_goal_is_an_error(corrector, make_demo, monkeypatch):
    def plan(robot, start, goal, fps):
        if not free.pop(0):
            raise PlanningError("blocked")
        return goal[None]

    monkeypatch.setattr(rectifier, "plan_path", plan)
    corrector.reset(make_demo(0).instruction)
    free = [False, True]
    assert corrector.rectify(displaced(make_demo(0), 50))[-1].tolist() in corrector.starts.tolist()
    free = [False] * 4
    with pytest.raises(PlanningError, match="blocked"):
        corrector.rectify(displaced(make_demo(0), 50))
