"""Each fault ends in a hold within its deadline, on a fake clock."""

import numpy as np
import pytest

from r2a_ros.errors import RobotError
from r2a_ros.messages import Chunk, Goal, Hold, Mode, Phase, Reason, Source
from r2a_ros.robot.description import Box

TICK = 0.02 + 1e-6
BRAKING_S = 0.14


def assert_holds(bench, episode, reason, within_s, naming=""):
    assert bench.until(lambda: episode.hold) <= within_s
    assert episode.hold.reason is reason
    assert naming in episode.hold.detail
    assert bench.until(lambda: not bench.controller.moving) <= BRAKING_S
    grip = bench.pose[[6, 13]]
    bench.run(1)
    assert bench.commands[-50:] == [None] * 50
    assert grip == pytest.approx(0, abs=1e-6)
    assert bench.controller.last_hold == episode.hold
    assert bench.controller.phase is (Phase.FAULT if reason.is_fault else Phase.IDLE)


@pytest.mark.parametrize(
    ("silent", "reason", "deadline_s", "naming"),
    [
        ("right", Reason.STALE_JOINTS, 0.1, "right arm"),
        ("cam", Reason.STALE_IMAGE, 0.5, "cam"),
        (Source.POLICY, Reason.POLICY_FAILED, 1.0, "policy"),
        (Source.RETRIEVER, Reason.RETRIEVER_FAILED, 1.0, "retriever"),
        (Source.RECTIFIER, Reason.RECTIFIER_FAILED, 1.0, "rectifier"),
    ],
)
def test_a_silent_input_holds(bench, silent, reason, deadline_s, naming):
    episode = bench.running()
    bench.silent.add(silent)
    bench.run(deadline_s)
    assert episode.hold is None
    assert_holds(bench, episode, reason, TICK, naming)


def test_joint_states_that_are_not_finite_count_as_missing(bench):
    episode = bench.running()
    bench.silent.add("left")
    for _ in range(6):
        bench.controller.watchdog.on_joints("left", np.full(7, np.nan), bench.now)
        bench.step()
    assert_holds(bench, episode, Reason.STALE_JOINTS, 0)


@pytest.mark.parametrize("source", [Source.POLICY, Source.RETRIEVER])
def test_a_hung_node_is_named_two_seconds_after_the_query(bench, source):
    episode = bench.running()
    bench.until(lambda: not episode.pending)
    bench.hung.add(source)
    bench.until(lambda: episode.pending)
    assert_holds(bench, episode, Reason.failure_of(source), 2 + TICK, source.value)


def test_a_hung_rectifier_holds_without_moving(bench):
    episode = bench.start()
    bench.until(lambda: bench.path_queries)
    bench.hung.add(Source.RECTIFIER)
    bench.until(lambda: len(bench.path_queries) == 2)
    assert bench.until(lambda: episode.hold) <= 2 + TICK
    assert episode.hold.reason is Reason.RECTIFIER_FAILED
    assert not any(bench.commands)


def test_the_warm_up_waits_for_a_rectifier_that_is_slow_to_load(bench):
    bench.hung.add(Source.RECTIFIER)
    episode = bench.start()
    bench.run(10)
    assert episode.phase is Phase.WARMING_UP and not episode.hold and not any(bench.commands)
    late = Chunk(episode.number, bench.path_queries[0].stamp, Source.RECTIFIER, np.zeros((0, 0)), 0, (), "in the way")
    bench.controller.on_chunk(late, bench.now)
    assert episode.phase is Phase.MOVING and not episode.hold


def test_a_reported_error_holds_with_its_text(bench):
    episode = bench.running()
    bench.until(lambda: episode.pending)
    error = Chunk(episode.number, episode.pending.stamp, Source.POLICY, np.zeros((0, 0)), 0, (), "out of memory")
    bench.controller.on_chunk(error, bench.now)
    assert_holds(bench, episode, Reason.POLICY_FAILED, 0, "out of memory")


@pytest.mark.parametrize(
    "damage",
    [
        lambda chunk: chunk * np.nan,
        lambda chunk: chunk + np.inf,
        lambda chunk: chunk * 1000,
        lambda chunk: chunk[:, :7],
        lambda chunk: chunk[:0],
        lambda chunk: chunk[0],
    ],
)
def test_a_malformed_chunk_holds_as_it_arrives(bench, damage):
    episode = bench.running()
    bench.until(lambda: not episode.pending)
    bench.policy = lambda query: damage(bench.sway(query))
    bench.until(lambda: episode.pending)
    assert_holds(bench, episode, Reason.BAD_CHUNK, bench.delay_s + 1e-6)


def test_a_stuck_joint_is_named_and_no_longer_pushed(bench):
    episode = bench.running()
    bench.stuck = ["right_elbow"]
    bench.policy = lambda query: bench.sway(query) - 0.5 * np.eye(14)[9]
    bench.until(lambda: abs(bench.commands[-1].pose[9] - bench.pose[9]) > 0.3)
    assert bench.until(lambda: episode.hold) <= 0.3 + TICK
    assert episode.hold.reason is Reason.TRACKING_ERROR
    assert "right_elbow" in episode.hold.detail
    bench.run(1.5)
    last = [command for command in bench.commands if command][-1]
    assert last.pose == pytest.approx(bench.pose, abs=0.01)
    assert not bench.controller.moving


@pytest.mark.parametrize("jump_s", [-50.0, -0.1, 0.6, 1000.0])
def test_a_clock_jump_holds_on_the_next_tick(bench, jump_s):
    episode = bench.running()
    bench.now += jump_s
    assert_holds(bench, episode, Reason.CLOCK_JUMP, TICK)


@pytest.mark.parametrize("reason", [Reason.STOP_REQUESTED, Reason.CANCELLED, Reason.SHUTDOWN, Reason.SECOND_DRIVER])
def test_a_request_holds_at_once(bench, reason):
    episode = bench.running()
    bench.controller.hold(Hold(reason, "asked"))
    assert_holds(bench, episode, reason, 0)


def test_the_time_limit_holds(bench):
    episode = bench.running(timeout_s=2.0)
    assert_holds(bench, episode, Reason.TIME_LIMIT, 0.5 + TICK)


def test_a_hold_zeroes_the_base_on_the_next_tick(bench, robot):
    bench.names = robot.action + robot.base
    bench.policy = lambda query: np.hstack([bench.sway(query), np.full((50, 2), 5.0)])
    bench.running()
    assert bench.commands[-1].base == pytest.approx([0.5, 0.8])
    bench.controller.hold(Hold(Reason.STOP_REQUESTED, "asked"))
    bench.step()
    assert not bench.commands[-1].base.any()


def test_steering_into_a_keep_out_box_stops_short_and_names_it(make_bench, robot):
    wall = Box(name="monitor", lower=(0, 0.45, 0), upper=(1, 0.5, 1))
    bench = make_bench(robot.model_copy(update={"keep_out": (wall,)}))
    episode = bench.running()
    bench.until(lambda: bench.controller.safety_filter.blocked_by)
    assert_holds(bench, episode, Reason.COLLISION, 3.0, "'monitor'")


def test_only_a_reset_allows_motion_after_a_fault(bench):
    bench.running()
    bench.silent.add("cam")
    bench.run(1)
    bench.silent.clear()
    bench.run(1)
    for goal in Goal:
        with pytest.raises(RobotError, match="reset"):
            bench.start(goal)
    with pytest.raises(RobotError):
        bench.controller.pause(False)
    bench.controller.reset()
    bench.run(1)
    assert bench.commands[-50:] == [None] * 50
    assert bench.running().hold is None


def test_an_episode_does_not_start_on_missing_inputs(bench):
    bench.silent.add(Source.RETRIEVER)
    bench.run(1.1)
    with pytest.raises(RobotError, match="retriever"):
        bench.start()
    assert bench.running(mode=Mode.OFF).hold is None


@pytest.mark.parametrize("glitch", [np.full(7, -3.14), np.array([-3.0, -0.96, 1.16, 0, -0.3, 0, 0.8])])
def test_one_impossible_joint_state_moves_nothing(bench, glitch):
    bench.start(mode=Mode.OFF)
    bench.silent.add("left")
    while not any(bench.commands):
        bench.controller.watchdog.on_joints("left", glitch, bench.now)
        bench.step()
        bench.controller.watchdog.on_joints("left", bench.pose[:7], bench.now)
    assert bench.commands[-1].pose == pytest.approx(bench.home, abs=0.01)


@pytest.mark.parametrize("speed", [1.0, 0.25])
@pytest.mark.parametrize("reason", [Reason.CANCELLED, Reason.STOP_REQUESTED])
def test_an_arm_that_is_stopped_against_something_gives_way_and_keeps_its_grip(make_bench, speed, reason):
    bench = make_bench(speed=speed)
    bench.running()
    bench.stuck = ["right_elbow", "left_gripper"]
    bench.pose = bench.pose + 0.4 * np.eye(14)[6]
    bench.policy = lambda query: bench.sway(query) - 0.5 * np.eye(14)[9]
    bench.until(lambda: abs(bench.commands[-1].pose[9] - bench.pose[9]) > 0.25)
    for _ in range(6):
        bench.controller.hold(Hold(reason, "asked"))
        bench.run(0.2)
    last = [command for command in bench.commands if command][-1]
    assert last.pose[9] == pytest.approx(bench.pose[9], abs=0.01)
    assert last.pose[6] == pytest.approx(0, abs=1e-6)


def test_a_move_that_falls_short_is_not_done(bench):
    bench.pose = bench.home + 0.25 * np.eye(14)[0]
    bench.stuck = ["left_waist"]
    episode = bench.start(Goal.PARK)
    bench.until(lambda: episode.hold)
    assert episode.hold.reason is Reason.TRACKING_ERROR
    assert "left_waist" in episode.hold.detail


@pytest.mark.parametrize("verdict", [Reason.FINISHED, Reason.STALLED])
def test_a_verdict_ends_the_episode_without_a_fault_and_can_be_reported_done(bench, verdict):
    episode, controller = bench.running(), bench.controller
    bench.until(lambda: episode.pending)
    actions, names = np.tile(controller.safety_filter.motion.pose, (50, 1)), controller.robot.action
    chunk = Chunk(episode.number, episode.pending.stamp, Source.RETRIEVER, actions, TICK, names, verdict=verdict.value)
    controller.on_chunk(chunk, bench.now)
    assert episode.hold.reason is verdict and not controller.fault
    bench.until(lambda: not controller.moving)
    controller.hold(Hold(Reason.DONE, ""))
    assert controller.last_hold.reason is Reason.DONE


def test_the_base_stops_with_arms_that_the_collision_check_stops(make_bench, robot):
    wall = Box(name="monitor", lower=(0, 0.45, 0), upper=(1, 0.5, 1))
    bench = make_bench(robot.model_copy(update={"keep_out": (wall,)}))
    bench.names = robot.action + robot.base
    bench.policy = lambda query: np.hstack([bench.sway(query), np.full((50, 2), 0.5)])
    bench.running()
    bench.until(lambda: bench.controller.safety_filter.blocked_by)
    assert bench.commands[-2].base[0] == pytest.approx(0.5) and not bench.commands[-1].base.any()


@pytest.mark.parametrize("driver_is_dead", [False, True])
def test_a_short_stall_of_the_bridge_is_not_blamed_on_a_driver(bench, driver_is_dead):
    episode = bench.running()
    bench.silent |= {"left", "right"}  # The late tick comes before the joint states that waited beside it.
    bench.now += 0.12
    bench.step()
    bench.silent = {"right"} if driver_is_dead else set()
    if driver_is_dead:
        assert_holds(bench, episode, Reason.STALE_JOINTS, 0.1 + TICK, "right arm")
    else:
        bench.run(2)
        assert episode.hold is None and bench.derivative(1)[-1, 0] == pytest.approx(0.2, abs=1e-3)


@pytest.mark.parametrize("mode", Mode)
@pytest.mark.parametrize("scale", [np.full(14, 57.3), np.tile([1] * 6 + [100], 2)], ids=["degrees", "percent"])
def test_a_chunk_in_other_units_is_a_fault_before_anything_moves(make_bench, mode, scale):
    bench = make_bench()
    bench.pose = bench.home + 0.3 * np.eye(14)[0]
    bench.policy = lambda query: np.tile(scale * query.states[-1], (50, 1))
    episode = bench.start(mode=mode)
    bench.run(2)
    assert not any(bench.commands) and episode.hold.reason is Reason.BAD_CHUNK


def test_a_state_in_degrees_is_named_and_allows_no_episode(bench):
    bench.pose = np.degrees(bench.home)
    bench.run(0.2)
    with pytest.raises(RobotError, match=r"left_shoulder as -55, .* units"):
        bench.start()


def test_a_stall_while_idle_does_not_relax_a_grip(bench):
    bench.running()
    bench.stuck = ["left_gripper"]
    bench.pose = bench.pose + 0.4 * np.eye(14)[6]
    bench.run(0.2)
    bench.controller.hold(Hold(Reason.CANCELLED, "asked"))
    bench.run(1)
    bench.now += 0.7
    bench.run(0.2)
    since, episode = len(bench.commands), bench.start(Goal.PARK)
    bench.until(lambda: episode.hold)
    assert episode.hold.reason is Reason.DONE
    assert max(command.pose[6] for command in bench.commands[since:] if command) < 1e-6
