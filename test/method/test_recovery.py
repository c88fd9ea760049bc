from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.method.grasps import find_grasps
from r2a_ros.method.instructions import Match
from r2a_ros.method.recovery import MAX_RETRIES, Recovery
from r2a_ros.method.store import read_model
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import Box
from r2a_ros.robot.kinematics import tool_positions

LEFT, RIGHT = 6, 13
BANANA, BATON = "put the banana in the pot", "hand over the baton"


@pytest.fixture(scope="module")
def shipped():
    return read_model(share_path("models", "aloha_sim"))[1]


@pytest.fixture(scope="module")
def shown(shipped):
    return {task: [demo for demo in shipped.demonstrations if demo.instruction == task] for task in (BANANA, BATON)}


@pytest.fixture(scope="module")
def grasps(shipped, shown):
    return {task: find_grasps(shipped.robot, demos) for task, demos in shown.items()}


def play(recovery, actions, fingers, steps=1200):
    """The commands of ideal arms whose policy plays `actions`, waiting while the recovery has taken over.

    `fingers(command)` gives the openings at which the left and right fingers stop.
    """
    actions = np.pad(actions, ((0, 0), (0, 2)), constant_values=0.1)
    command, commands, played = actions[0], [], 0
    for step in range(steps):
        state = command[:14].copy()
        state[[LEFT, RIGHT]] = np.maximum(state[[LEFT, RIGHT]], fingers(command))
        recovery.observe(state, command)
        if step % 25 == 0:
            chunk = actions[np.minimum(played + np.arange(50), len(actions) - 1)]
            answer = recovery.take_over(chunk)
            played += 25 * (answer is None or answer[0, -1] != 0)
            chunk = chunk if answer is None else answer
        command = chunk[step % 25 + 1]
        commands.append(command)
    return np.array(commands)


def test_each_kind_of_grasp_is_found_with_its_narrowest_hold(grasps):
    (pick,), (take, give) = grasps[BANANA], grasps[BATON]
    assert pick.giver is None and len(pick.motions) == 100 and 0.35 < pick.held < 0.45
    assert take.giver is give.hand and give.giver is None


@pytest.mark.parametrize("flaw", ["thin objects", "one empty closing", "few", "no geometry"])
def test_demonstrations_that_cannot_tell_held_from_empty_give_no_grasps(shipped, shown, flaw):
    robot, demos = shipped.robot, shown[BANANA][:10]
    assert find_grasps(robot, demos)
    if flaw == "thin objects":
        demos = [replace(demo, states=demo.actions + np.float32(0.1) * (np.arange(14) == RIGHT)) for demo in demos]
    elif flaw == "one empty closing":
        demos[3] = replace(demos[3], states=demos[3].actions)
    elif flaw == "few":
        demos = demos[:4]
    else:
        robot = robot.model_copy(update={"arms": [arm.model_copy(update={"model": None}) for arm in robot.arms]})
    assert not find_grasps(robot, demos)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(0.07, 1), st.integers(0, 99))
def test_fingers_that_hold_anything_are_never_opened(shipped, shown, grasps, thickness, index):
    actions = shown[BANANA][index].actions
    closed = np.flatnonzero(actions[:, RIGHT] < 0.01)
    recovery = Recovery(shipped.robot, 50, grasps[BANANA])
    commands = play(recovery, actions[: closed[-1]], lambda _: (0, thickness), 400)
    assert recovery.retries == 0 and commands[closed[0] + 25 :, RIGHT].max() < 0.02


@pytest.mark.parametrize("policy_closes_to", [0, 0.25])
def test_retries_are_bounded_near_slow_and_move_one_arm(shipped, shown, grasps, policy_closes_to):
    robot, actions = shipped.robot, shown[BANANA][0].actions.copy()
    closes = np.argmax(actions[:, RIGHT] < 0.5)
    actions[:, RIGHT] = np.maximum(actions[:, RIGHT], policy_closes_to)
    recovery = Recovery(robot, 50, grasps[BANANA])
    commands = play(recovery, actions, lambda _: (0, 0))
    retries = commands[~commands[:, 14:].any(1), :14]
    assert recovery.retries == MAX_RETRIES and np.array_equal(commands[-1, :14], actions[-1])
    assert not np.ptp(retries[:, :7], axis=0).any()
    assert (np.abs(np.diff(retries[:, 7:], axis=0)) <= grasps[BANANA][0].speeds * 1.001).all()
    offsets = tool_positions(robot, retries)[:, 1] - tool_positions(robot, actions[closes, None])[:, 1]
    assert 0.03 < np.linalg.norm(offsets[:, :2], axis=1).max() < 0.13 and offsets[:, 2].min() > -0.005


def test_a_retry_keeps_out_of_a_box(shipped, shown, grasps):
    actions = shown[BANANA][0].actions
    actions = actions[: np.argmax(actions[:, RIGHT] < 0.5) + 20]
    x, y, _ = tool_positions(shipped.robot, actions[-1:])[0, 1]
    box = Box(name="vase", lower=(x + 0.05, y - 0.3, 0), upper=(x + 0.3, y + 0.3, 0.06))
    robot = shipped.robot.model_copy(update={"keep_out": (box,)})
    gaps = []
    for known in (shipped.robot, robot):
        recovery = Recovery(known, 50, grasps[BANANA])
        gaps.append(CollisionModel(robot).clearance(play(recovery, actions, lambda _: (0, 0))[:, :14]).min())
        assert recovery.retries
    assert gaps[0] < 0 <= gaps[1]


def test_what_is_dropped_on_the_way_is_not_searched_for(shipped, shown, grasps):
    actions = shown[BANANA][0].actions
    places = tool_positions(shipped.robot, actions)[:, 1]
    release = places[np.flatnonzero(actions[:, RIGHT] < 0.5)[-1]]

    def fingers(command):
        return 0, 0.45 * (np.linalg.norm(tool_positions(shipped.robot, command[None])[0, 1] - release) > 0.05)

    recovery = Recovery(shipped.robot, 50, grasps[BANANA])
    assert play(recovery, actions, fingers, 400)[:, 14:].all()


@pytest.mark.parametrize(("familiarity", "tasks", "retried"), [(1, 1, True), (0.7, 1, False), (1, 0.6, False)])
def test_only_a_surely_known_task_is_retried(shipped, shown, monkeypatch, familiarity, tasks, retried):
    match = Match(np.array([tasks, 1 - tasks, 0]), familiarity, False)
    monkeypatch.setattr("r2a_ros.method.instructions.InstructionMatcher.match", lambda *_: match)
    corrector = Corrector(shipped)
    corrector.reset("something")
    recovery = corrector.recovery()
    play(recovery, shown[BANANA][0].actions, lambda _: (0, 0), 200)
    assert bool(recovery.retries) == retried


def test_a_robot_without_geometry_is_left_alone(corrector, make_demo):
    demo = make_demo(0)
    corrector.reset(demo.instruction)
    recovery = corrector.recovery()
    for state, action in zip(demo.states, demo.actions, strict=True):
        recovery.observe(state, action)
        assert recovery.take_over(action[None]) is None
