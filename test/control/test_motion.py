"""Chunks become smooth motion, whatever their timing."""

import dataclasses

import numpy as np
import pytest

from r2a_ros.messages import Goal, Mode, Phase, Reason, Source
from r2a_ros.robot.kinematics import named_pose

SLEEP = np.array([0, -2.05, 1.7, 0, -2.0, 0, 0.5] * 2)


def test_nothing_moves_until_a_task_is_requested_and_the_policy_is_warm(make_bench):
    bench = make_bench(delay_s=10.0)
    bench.run(2)
    episode = bench.start()
    bench.run(9.9)
    assert [query.warm_up for query in bench.queries] == [True]
    assert not any(bench.commands)
    assert episode.hold is None
    assert episode.elapsed_s == 0


@pytest.mark.parametrize("delay_s", [0.03, 0.14, 0.4])
def test_a_delayed_policy_is_followed_at_its_own_speed(make_bench, delay_s):
    bench = make_bench(delay_s=delay_s)
    episode = bench.running()
    bench.run(2)
    assert bench.derivative(1, since=-100)[:, 0] == pytest.approx(0.2, abs=1e-3)
    assert episode.starved_ticks == 0


@pytest.mark.parametrize(("step_s", "rate_hz"), [(1 / 30, 50), (0.02, 100), (1 / 15, 30)])
def test_policy_and_command_rates_may_differ(make_bench, step_s, rate_hz):
    bench = make_bench(command_rate_hz=rate_hz, history_fps=20)
    bench.step_s = step_s
    bench.policy = lambda query: bench.sway(query) - 0.2 * (step_s - bench.period) * np.eye(14)[0]
    bench.running()
    bench.run(2)
    assert bench.derivative(1, since=-rate_hz)[:, 0] == pytest.approx(0.2, abs=1e-3)
    assert len(bench.queries[-1].states) in (10, 11)


def test_the_speed_scale_slows_motion_but_not_the_history(make_bench):
    bench = make_bench(speed=0.25)
    bench.running()
    bench.run(4)
    assert bench.derivative(1, since=-100)[:, 0].mean() == pytest.approx(0.05, rel=0.05)
    assert np.median(np.diff(bench.queries[-1].states[:, 0])) == pytest.approx(0.2 / 50, rel=0.1)


def test_running_out_slows_to_a_hold_and_resumes_without_a_jump(make_bench):
    bench = make_bench(delay_s=1.5)
    episode = bench.running()
    bench.run(6)
    speed = bench.derivative(1)[:, 0]
    assert episode.hold is None
    assert episode.starved_ticks > 0
    assert (speed[-200:] == 0).any()
    assert speed[-200:].max() == pytest.approx(0.2, abs=0.05)
    assert speed.min() > -1e-6
    assert np.abs(np.diff(speed)).max() < 0.05


def test_chunks_that_disagree_are_blended(bench):
    random = np.random.default_rng(0)
    bench.policy = lambda query: bench.sway(query) + random.normal(0, 0.04) * np.eye(14)[0]
    bench.running()
    bench.run(5)
    assert np.abs(bench.derivative(2)[:, 0]).max() < 6
    assert not any(bench.controller.safety_filter.clamps.values())


def test_a_chunk_from_an_earlier_episode_is_discarded(bench):
    first = bench.running()
    bench.until(lambda: first.pending)
    late = dataclasses.replace(bench.answers[-1], actions=np.zeros((50, 14)))
    bench.hung = set(Source)
    second = bench.start(mode=Mode.OFF)
    bench.run(0.5)
    bench.controller.on_chunk(dataclasses.replace(late, stamp=second.pending.stamp, source=Source.POLICY), bench.now)
    assert first.hold.reason is Reason.REPLACED
    assert second.phase is Phase.WARMING_UP


def test_columns_are_matched_by_name(make_bench, robot):
    plain, reordered = make_bench(), make_bench()
    reordered.names = robot.action[::-1]
    reordered.policy = lambda query: reordered.sway(query)[:, ::-1]
    plain.running(), reordered.running()
    assert reordered.pose == pytest.approx(plain.pose)
    assert plain.pose[0] > 0.2


def test_pause_keeps_the_episode_and_resume_starts_from_a_fresh_look(bench):
    episode = bench.running()
    bench.controller.pause(True)
    assert bench.until(lambda: not bench.controller.moving) <= 0.26
    queries, elapsed_s = len(bench.queries), episode.elapsed_s
    bench.run(30)
    assert (len(bench.queries), episode.elapsed_s, episode.hold) == (queries, elapsed_s, None)
    bench.controller.pause(False)
    bench.run(1)
    assert bench.derivative(1)[-1, 0] == pytest.approx(0.2, abs=1e-3)
    assert np.abs(bench.derivative(2)[:, 0]).max() < 2.5


@pytest.mark.parametrize(("mode", "corrected"), [(Mode.CORRECT, True), (Mode.SHADOW, False), (Mode.OFF, False)])
def test_only_correct_mode_executes_r2a(make_bench, mode, corrected):
    bench = make_bench()
    bench.pose = bench.home + 0.5 * np.eye(14)[5]
    bench.retriever = lambda chunk: chunk + 0.05 * np.eye(14)[12]
    bench.running(mode=mode)
    assert (abs(bench.pose[5]) < 0.01) == (bench.pose[12] > 0.04) == corrected
    assert len(bench.path_queries) == (mode is not Mode.OFF) + corrected


def test_the_arms_leave_the_sleep_pose_gently_and_park_with_their_grip(make_bench, robot):
    bench = make_bench(pose=SLEEP)
    bench.running()
    assert np.abs(bench.derivative(1)[:, :6]).max() < 1.6
    assert not any(bench.controller.safety_filter.clamps.values())
    bench.stuck = ["left_gripper"]
    bench.pose = bench.pose + 0.4 * np.eye(14)[6]  # It has closed on an object.
    since = len(bench.commands)
    episode = bench.start(Goal.PARK)
    bench.until(lambda: episode.hold)
    assert episode.hold.reason is Reason.DONE
    assert bench.pose == pytest.approx(named_pose(robot, "park", bench.pose), abs=1e-3)
    assert max(command.pose[6] for command in bench.commands[since:] if command) < 1e-6


def test_an_arm_moved_by_hand_is_not_snapped_back(bench):
    episode = bench.running(timeout_s=1.0)
    assert episode.hold.reason is Reason.TIME_LIMIT
    bench.pose = bench.pose - 0.7 * np.eye(14)[3]
    bench.run(0.1)
    since = len(bench.poses)
    bench.running(mode=Mode.OFF)
    assert np.abs(bench.derivative(1, since)[:, 3]).max() < 1e-6


def test_a_dry_run_is_not_a_tracking_error(make_bench):
    bench = make_bench(dry_run=True)
    bench.policy = lambda query: bench.sway(query) + 0.6 * np.eye(14)[3]
    assert bench.running().hold is None


def test_one_arm_runs_like_two(make_bench, robot):
    left = robot.action[:7]
    bench = make_bench(robot.model_copy(update={"arms": robot.arms[:1], "state": left, "action": left}))
    assert bench.running().hold is None
    assert bench.derivative(1)[-1, 0] == pytest.approx(0.2, abs=1e-3)


def test_the_speed_scale_also_caps_a_wild_chunk(make_bench):
    bench = make_bench(speed=0.25)
    bench.policy = lambda query: np.tile(bench.home + 1.5 * np.eye(14)[5], (5, 1))
    bench.running()
    assert np.abs(bench.derivative(1)[:, 5]).max() == pytest.approx(0.25 * 3.14)


def test_a_gripper_opened_by_something_else_is_not_snapped_shut(bench):
    bench.running(timeout_s=1.0)
    bench.pose = bench.pose + np.eye(14)[6]
    bench.policy = lambda query: np.tile(query.states[-1], (50, 1))
    since = len(bench.poses)
    bench.running(mode=Mode.OFF)
    assert min(pose[6] for pose in bench.poses[since:]) == pytest.approx(1)


def test_resuming_beside_the_last_command_keeps_the_grip(bench):
    bench.running()
    bench.stuck = ["left_gripper"]
    bench.pose = bench.pose + 0.4 * np.eye(14)[6]
    bench.controller.pause(True)
    bench.run(1)
    bench.pose = bench.pose + 0.1 * np.eye(14)[1]
    since = len(bench.commands)
    bench.controller.pause(False)
    bench.run(1)
    assert max(command.pose[6] for command in bench.commands[since:] if command) < 1e-6
