"""No sequence of chunks yields a command outside the limits or in collision."""

import h5py
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from r2a_ros.control.safety_filter import SafetyFilter
from r2a_ros.messages import Mode
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.collision import CollisionModel
from r2a_ros.robot.description import load_robot
from r2a_ros.robot.kinematics import joint_values

wild_chunks = st.tuples(
    st.integers(0, 2**31),
    st.integers(1, 120),
    st.sampled_from([0.01, 0.3, 3.0, 30.0, 1e30, np.nan]),
    st.sampled_from(["constant", "noise", "walk"]),
)


@settings(max_examples=60)
@given(
    chunks=st.lists(wild_chunks, min_size=1, max_size=8),
    step_s=st.sampled_from([0.001, 0.02, 0.1]),
    delay_s=st.sampled_from([0.0, 0.1, 0.5]),
    rate_hz=st.sampled_from([25, 50, 100]),
)
def test_wild_chunks_never_break_a_limit(make_bench, robot, chunks, step_s, delay_s, rate_hz):
    bench = make_bench(delay_s=delay_s, command_rate_hz=rate_hz, query_period_s=0.3)
    bench.step_s, bench.names = step_s, robot.action + robot.base

    def policy(query):
        seed, steps, scale, kind = chunks[len(bench.queries) % len(chunks)]
        noise = np.random.default_rng(seed).normal(size=(steps, 16)) * (0 if query.warm_up else scale)
        wild = {"constant": noise[:1].repeat(steps, 0), "noise": noise, "walk": noise.cumsum(0) / 10}[kind]
        return wild + np.append(bench.home, [0, 0])

    bench.policy = policy
    bench.start(mode=Mode.OFF, timeout_s=3.0)
    bench.run(4)
    joints, poses = robot.action_index(robot.joints), np.array(bench.poses)
    assert (poses[:, joints] >= joint_values(robot, "lower") - 1e-9).all()
    assert (poses[:, joints] <= joint_values(robot, "upper") + 1e-9).all()
    assert (np.abs(poses[:, [6, 13]] - 0.5) <= 0.5 + 1e-9).all()
    assert (np.abs(bench.derivative(1)[:, joints]) <= joint_values(robot, "max_velocity") + 1e-6).all()
    assert (np.abs(bench.derivative(2)[:, joints]) <= joint_values(robot, "max_acceleration") + 1e-6).all()
    assert CollisionModel(robot).clearance(poses).min() >= -1e-6
    assert all((np.abs(command.base) <= [0.5, 0.8]).all() for command in bench.commands if command)


def test_a_step_is_reached_without_overshoot_and_clamps_are_counted(bench, robot):
    safety_filter = SafetyFilter(robot, ControlSettings())
    safety_filter.place(bench.home)
    rolls = []
    for _ in range(80):
        safety_filter.follow(bench.home + np.eye(14)[5] * 2 - np.eye(14)[9] * 5, np.zeros(2))
        rolls.append(safety_filter.motion.pose[5])
    assert max(rolls) <= 2 + 1e-9
    assert abs(rolls[-1] - 2) < 1e-9
    assert safety_filter.clamps["position"] == 80
    assert safety_filter.clamps["velocity"] > 10
    assert safety_filter.clamps["acceleration"] > 0


def test_human_grasps_from_the_table_and_hand_overs_pass(outside_data):
    safety_filter = SafetyFilter(load_robot("aloha"), ControlSettings())
    errors = []
    for path in sorted((outside_data / "aloha-transfer-cube-human").glob("*.hdf5"))[:15]:
        with h5py.File(path) as file:
            actions = file["action"][:].astype(float)
        safety_filter.place(actions[0])
        for action in actions:
            safety_filter.follow(action, np.zeros(2))
            errors.append(np.delete(np.abs(safety_filter.motion.pose - action), [6, 13]).max())
    assert safety_filter.clamps["collision"] < 0.01 * len(errors)
    assert np.percentile(errors, 99) < 0.05
