"""Times policy chunk to corrected chunk over DDS, beside `correct` and a bare rclpy round trip of the same chunk.

This process stands in for the bridge and the policy. The three take turns, each after the same pause, so all start
from a processor that has been idle, as they would on a robot.

python benchmarks/round_trip.py
"""

import argparse
import sys
import time

import numpy as np
import rclpy
from playback import MODEL, program, running
from rclpy.executors import SingleThreadedExecutor

from r2a_msgs.msg import ActionChunk, History
from r2a_ros import Corrector
from r2a_ros.launcher import network
from r2a_ros.launcher.stack import processes
from r2a_ros.messages import Source
from r2a_ros.method.components import Components
from r2a_ros.method.store.folder import read_model
from r2a_ros.nodes import topics
from r2a_ros.nodes.conversions import to_field, to_stamp

STEPS, LENGTH = 25, 50
POLICY_S = 0.03
"""The pause, and the time from a history to its chunk. No policy of a VLA's size is quicker."""
POLICY, CORRECTED = topics.CHUNKS[Source.POLICY], topics.CHUNKS[Source.RETRIEVER]


def echo():
    network.configure_dds()
    rclpy.init()
    node = rclpy.create_node("echo")
    node.create_subscription(ActionChunk, "ping", node.create_publisher(ActionChunk, "pong", POLICY.qos).publish, 1)
    rclpy.spin(node)


class Asker:
    """Publishes chunks on one topic, and waits for their answers on another."""

    def __init__(self, node, executor, asked, answered):
        self._executor, self._answer = executor, None
        self._publisher = node.create_publisher(ActionChunk, asked, POLICY.qos)
        node.create_subscription(ActionChunk, answered, self._hear, CORRECTED.qos)

    @property
    def connected(self):
        return self._publisher.get_subscription_count() > 0

    def _hear(self, answer):
        self._answer = answer

    def ask(self, chunk):
        self._answer, deadline = None, time.monotonic() + 30
        self._publisher.publish(chunk)
        while self._answer is None and time.monotonic() < deadline:
            self._executor.spin_once(timeout_sec=1)
        if self._answer is None or self._answer.error:
            raise SystemExit(f"{self._publisher.topic_name} gave no sound answer: {self._answer}")


def milliseconds(function, argument):
    time.sleep(POLICY_S)
    began = time.perf_counter()
    function(argument)
    return 1000 * (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=12)
    args = parser.parse_args()
    with running([*processes({"nodes": "retriever_node"}), program("echo", __file__, "echo")]) as (_, client):
        model = read_model(MODEL)[1]
        corrector, names, times = Corrector(Components(model)), model.robot.action, []
        corrector.warm_up(rectifier=False)
        node, executor = rclpy.create_node("asker"), SingleThreadedExecutor()
        executor.add_node(node)
        retriever, bare = Asker(node, executor, POLICY.name, CORRECTED.name), Asker(node, executor, "ping", "pong")
        histories = node.create_publisher(History, topics.HISTORY.name, topics.HISTORY.qos)
        client.wait(lambda: retriever.connected and bare.connected and histories.get_subscription_count(), 120)
        time.sleep(1)  # A node subscribes just before it becomes active.

        def ask(episode, demo, step, warm_up):
            rows = np.arange(max(step + 1 - STEPS, 0), step + 1)
            states, commands = demo.states[rows], demo.actions[np.maximum(rows - 1, 0), : len(names)]
            actions = demo.actions.take(step + np.arange(LENGTH), 0, mode="clip")[:, : len(names)]
            common = {"episode": episode, "stamp": to_stamp(time.monotonic())}
            chunk = ActionChunk(**common, step_period_s=1 / demo.fps, joint_names=names, actions=to_field(actions))
            history = History(**common, instruction=demo.instruction, warm_up=warm_up)
            history.states, history.commands = to_field(states), to_field(commands)
            histories.publish(history)
            through_dds, echoed = milliseconds(retriever.ask, chunk), milliseconds(bare.ask, chunk)
            for state, command in zip(states, commands, strict=True):
                corrector.observe(state, command)
            return through_dds, milliseconds(corrector.correct, actions), echoed

        for episode, index in enumerate(np.linspace(0, len(model.demonstrations) - 1, args.episodes, dtype=int), 1):
            demo = model.demonstrations[index]
            corrector.reset(demo.instruction)
            ask(episode, demo, 0, True)
            times += [ask(episode, demo, step, False) for step in range(0, len(demo.states), STEPS)]

    p50, p99 = np.percentile(times, [50, 99], axis=0)
    print(f"{f'{len(times)} chunks, ms':34}{'p50':>7}{'p99':>7}")
    for name, *row in zip(("policy chunk to corrected chunk", "correct", "bare round trip"), p50, p99, strict=True):
        print(f"{name:34}{row[0]:7.2f}{row[1]:7.2f}")
    print(f"{'correct + 2 round trips':34}{p50[1] + 2 * p50[2]:7.2f}")


if __name__ == "__main__":
    echo() if sys.argv[1:] == ["echo"] else main()
