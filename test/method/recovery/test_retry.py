from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.messages import Match
from r2a_ros.method.components import Components
from r2a_ros.method.recovery.grasps import find_grasps
from r2a_ros.method.recovery.retry import Recovery
from r2a_ros.method.recovery.tuning import RECOVERY
from r2a_ros.method.store.folder import read_model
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


def play(recovery, actions, fingers, steps=1200, proposed=None):
    """The commands of ideal arms whose policy plays `actions`, waiting while the recovery has taken over.

    `fingers(command)` gives the openings at which the left and right fingers stop. If `actions` are corrected
    ones, `proposed(command)` gives the action that the policy itself asked for.
    """
    actions = np.pad(actions, ((0, 0), (0, 2)), constant_values=0.1)
    command, commands, played = actions[0], [], 0
    for step in range(steps):
        state = command[:14].copy()
        state[[LEFT, RIGHT]] = np.maximum(state[[LEFT, RIGHT]], fingers(command))
        recovery.observe(state, command)
        if step % 25 == 0:
            chunk = actions[np.minimum(played + np.arange(50), len(actions) - 1)]
            own = [np.tile(proposed(command), (50, 1))] if proposed else []
            answer = recovery.take_over(chunk, *own)
            played += 25 * (answer is None or answer[0, -1] != 0)
            chunk = chunk if answer is None else answer
        command = chunk[step % 25 + 1]
        commands.append(command)
    return np.array(commands)


def closing_step(demo):
    return int(np.argmax(demo.actions[:, RIGHT] < 0.5))


def preceded(demo, hand, moves, reading=0.0, command=0.0, backs_off=False):
    """The demonstration with another closing before its grasp, after which the hand makes `moves`, in widths."""
    step = closing_step(demo)
    top = step - int(
        np.argmax(hand.tool_positions(demo.actions[step::-1, hand.action_columns])[:, 2] > height(demo, hand) + 1.2)
    )
    joints = demo.actions[step, hand.action_columns].astype(float)
    waypoints = np.vstack([hand.solve_ik(joints[None], np.array(move, float)) for move in [(0, 0, 0), *moves]])
    extra = np.tile(demo.actions[step], (10 * len(waypoints) + 5, 1))
    extra[:, hand.action_columns] = np.repeat(waypoints, [10] * len(moves) + [15], axis=0)
    extra[:, RIGHT] = np.where(np.arange(len(extra)) < len(extra) - 5, command, 1)
    felt = extra.copy()
    felt[:, RIGHT] = np.maximum(felt[:, RIGHT], reading)
    resumes = top if backs_off else step
    return replace(
        demo,
        actions=np.vstack([demo.actions[:step], extra, demo.actions[resumes:]]),
        states=np.vstack([demo.states[:step], felt, demo.states[resumes:]]),
    )


def height(demo, hand):
    return hand.tool_positions(demo.actions[closing_step(demo), None][:, hand.action_columns])[0, 2]


def test_each_kind_of_grasp_is_found_with_its_narrowest_hold(grasps):
    (pick,), (take, give) = grasps[BANANA], grasps[BATON]
    assert pick.giver is None and len(pick.motions) == 100 and 0.35 < pick.narrowest_hold < 0.45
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
    assert recovery.retries == RECOVERY.max_retries and np.array_equal(commands[-1, :14], actions[-1])
    assert not np.ptp(retries[:, :7], axis=0).any()
    assert (np.abs(np.diff(retries[:, 7:], axis=0)) <= grasps[BANANA][0].top_speeds * 1.001).all()
    offsets = tool_positions(robot, retries)[:, 1] - tool_positions(robot, actions[closes, None])[:, 1]
    assert 0.03 < np.linalg.norm(offsets[:, :2], axis=1).max() < 0.13 and offsets[:, 2].min() > -0.005


def test_a_retry_keeps_out_of_a_box(shipped, shown, grasps):
    actions = shown[BANANA][0].actions
    actions = actions[: np.argmax(actions[:, RIGHT] < 0.5) + 20]
    x, y, _ = tool_positions(shipped.robot, actions[-1:])[0, 1]
    box = Box(name="vase", lower=(x + 0.05, y - 0.3, 0), upper=(x + 0.3, y + 0.3, 0.06))
    robot = shipped.robot.model_copy(update={"keep_out": (box,)})
    clearances = []
    for known in (shipped.robot, robot):
        recovery = Recovery(known, 50, grasps[BANANA])
        clearances.append(CollisionModel(robot).clearance(play(recovery, actions, lambda _: (0, 0))[:, :14]).min())
        assert recovery.retries
    assert clearances[0] < 0 <= clearances[1]


def test_what_is_dropped_on_the_way_is_not_searched_for(shipped, shown, grasps):
    actions = shown[BANANA][0].actions
    positions = tool_positions(shipped.robot, actions)[:, 1]
    release = positions[np.flatnonzero(actions[:, RIGHT] < 0.5)[-1]]

    def fingers(command):
        return 0, 0.45 * (np.linalg.norm(tool_positions(shipped.robot, command[None])[0, 1] - release) > 0.05)

    recovery = Recovery(shipped.robot, 50, grasps[BANANA])
    assert play(recovery, actions, fingers, 400)[:, 14:].all()


@pytest.mark.parametrize(("familiarity", "tasks", "retried"), [(1, 1, True), (0.7, 1, False), (1, 0.6, False)])
def test_only_a_surely_known_task_is_retried(shipped, shown, monkeypatch, familiarity, tasks, retried):
    match = Match(np.array([tasks, 1 - tasks, 0]), familiarity)
    monkeypatch.setattr("r2a_ros.method.instructions.InstructionMatcher.match", lambda *_: match)
    corrector = Corrector(Components(shipped))
    corrector.reset("something")
    recovery = corrector.recovery()
    play(recovery, shown[BANANA][0].actions, lambda _: (0, 0), 200)
    assert bool(recovery.retries) == retried


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.data(), st.integers(5, 12), st.floats(0, 1.5), st.floats(0, 0.15), st.floats(0, 0.4), st.booleans())
def test_fumbles_change_nothing_that_is_expected_of_a_grasp(
    shipped, shown, grasps, data, count, lift, reading, command, backs_off
):
    demos = shown[BANANA][:count]
    (clean,) = find_grasps(shipped.robot, demos)
    for index in data.draw(st.sets(st.integers(0, count - 1), min_size=1, max_size=count // 3)):
        for _ in range(data.draw(st.integers(1, 3))):
            demos[index] = preceded(demos[index], clean.hand, [(0, 0, lift)], reading, command, backs_off)
    (found,) = find_grasps(shipped.robot, demos)
    assert (found.max_count, found.narrowest_hold, found.squeeze) == (
        clean.max_count,
        clean.narrowest_hold,
        clean.squeeze,
    )
    assert all(np.count_nonzero(np.diff(motion[:, -1] < 0.5)) == 1 for motion in found.motions)


@pytest.mark.parametrize("retries", [1, 3, RECOVERY.max_retries])
def test_a_run_that_had_retries_leaves_recovery_on_once_it_is_added(shipped, shown, grasps, retries):
    recovery, demo = Recovery(shipped.robot, 50, grasps[BANANA]), shown[BANANA][0]
    actions = play(recovery, demo.actions, lambda _: (0, 0))[:, :14]
    closings = np.cumsum(np.diff(np.int8(actions[:, RIGHT] < 0.5), prepend=0) > 0)
    run = closings <= retries + 1
    states = actions.copy()
    states[closings == retries + 1, RIGHT] = np.maximum(states[closings == retries + 1, RIGHT], 0.45)
    (found,) = find_grasps(shipped.robot, [*shown[BANANA], replace(demo, states=states[run], actions=actions[run])])
    assert (found.max_count, found.narrowest_hold) == (1, grasps[BANANA][0].narrowest_hold)


@pytest.mark.parametrize(
    "moves",
    [
        [(0, 0, 1), (0, 1.3, 1), (0, 1.3, 0)],
        [(0, 0, 1), (0, -2.2, 1)],
        [(0, 0, 1), (0, -2.2, 1), (0, 0, 0)],
        [(0, 1.3, 0)],
    ],
    ids=["set down nearby", "dropped elsewhere", "brought back", "pushed"],
)
@pytest.mark.parametrize("reading", [0, 0.05])
def test_one_thin_object_that_is_moved_is_not_taken_for_a_fumble(shipped, shown, grasps, moves, reading):
    demos = shown[BANANA][:20]
    demos[3] = preceded(demos[3], grasps[BANANA][0].hand, moves, reading, backs_off=True)
    assert not find_grasps(shipped.robot, demos)


def test_closing_on_nothing_as_a_routine_is_not_taken_for_a_fumble(shipped, shown, grasps):
    demos = shown[BANANA][:10]
    demos[:4] = [preceded(demo, grasps[BANANA][0].hand, [(0, 0.3, 0)], backs_off=True) for demo in demos[:4]]
    assert not find_grasps(shipped.robot, demos)


def catching(attempt):
    """Fingers that find the object at this closing, counted from 1, and at no earlier one."""
    closed = [False]

    def fingers(command):
        closed.append(command[RIGHT] < 0.5)
        return 0, 0.45 * (np.count_nonzero(np.diff(np.int8(closed)) > 0) >= attempt)

    return fingers


@pytest.mark.parametrize(("attempt", "empty_handed"), [(RECOVERY.max_retries + 1, False), (99, True)])
def test_the_last_retry_decides_whether_the_hand_is_empty(shipped, shown, grasps, attempt, empty_handed):
    recovery = Recovery(shipped.robot, 50, grasps[BANANA])
    commands = play(recovery, shown[BANANA][0].actions, catching(attempt))
    assert commands[-1, RIGHT] > 0.5 and (recovery.retries, recovery.empty_handed) == (
        RECOVERY.max_retries,
        empty_handed,
    )


def test_a_grasp_that_holds_clears_a_miss_even_if_it_lets_go_on_the_spot(shipped, shown, grasps):
    demo, recovery = shown[BANANA][0], Recovery(shipped.robot, 50, grasps[BANANA])
    actions = demo.actions[: closing_step(demo) + 30]
    opened = actions[-1] + np.float32(0.9) * (np.arange(14) == RIGHT)
    play(recovery, np.vstack([actions, np.tile(actions[-1], (60, 1)), opened]), catching(2))
    assert recovery.retries == 1 and not recovery.empty_handed


@pytest.mark.parametrize("policy_closes_to", [0, 0.25])
@pytest.mark.parametrize(("thickness", "empty_handed"), [(0, True), (0.33, False), (0.45, False)])
def test_with_retries_off_a_miss_is_still_noticed(shipped, shown, grasps, policy_closes_to, thickness, empty_handed):
    actions = shown[BANANA][0].actions.copy()
    actions[:, RIGHT] = np.maximum(actions[:, RIGHT], policy_closes_to)
    recovery = Recovery(shipped.robot, 50, grasps[BANANA], max_retries=0)
    commands = play(recovery, actions, lambda _: (0, thickness), len(actions) + 25)
    assert np.array_equal(commands[: len(actions) - 1, :14], actions[1:]) and recovery.empty_handed == empty_handed


@pytest.mark.parametrize("policy_closes_to", [0, 0.25])
def test_a_policy_that_only_closes_the_gripper_gets_no_retry(shipped, shown, grasps, policy_closes_to):
    demo, recovery = shown[BANANA][0], Recovery(shipped.robot, 50, grasps[BANANA])
    actions = np.tile(demo.actions[closing_step(demo)], (40, 1))
    actions[:, RIGHT] = np.linspace(1, policy_closes_to, 40)
    commands = play(recovery, actions, lambda _: (0, 0), 200)
    assert recovery.retries == 0 and commands[:, 14:].all() and recovery.empty_handed


@pytest.mark.parametrize(("policy", "retried"), [("stays", False), ("holds the start", False), ("reaches", True)])
def test_motion_that_only_the_correction_made_earns_no_retry(shipped, shown, grasps, policy, retried):
    demo, recovery = shown[BANANA][0], Recovery(shipped.robot, 50, grasps[BANANA])
    goal = demo.actions[closing_step(demo) if policy == "reaches" else 0]
    play(recovery, demo.actions, lambda _: (0, 0), 200, lambda command: command if policy == "stays" else goal)
    assert bool(recovery.retries) == retried


def test_a_robot_without_geometry_is_left_alone(corrector, make_demo):
    demo = make_demo(0)
    corrector.reset(demo.instruction)
    recovery = corrector.recovery()
    for state, action in zip(demo.states, demo.actions, strict=True):
        recovery.observe(state, action)
        assert recovery.take_over(action[None]) is None
