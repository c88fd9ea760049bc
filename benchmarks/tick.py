"""Times the bridge's command tick beside bare rclpy timers, with two 640×480 cameras at 30 Hz.

All run at once, during episodes. One bare node only keeps time; the other also takes the cameras' frames, as the
bridge must. An error is how far the time between two ticks is from the period.

python benchmarks/tick.py
"""

import argparse
import json
import signal
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import rclpy
from playback import episodes, megabytes, played_stack, program, running
from sensor_msgs.msg import Image

from r2a_ros.launcher import network
from r2a_ros.nodes.bridge import node as bridge
from r2a_ros.nodes.lifecycle import run_node
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.rig import load_rig

CAMERA_HZ = 30
PERIOD_S = ControlSettings().period_s


class Log:
    """When each tick began, and when each numbered frame came. It is saved as its process ends."""

    def __init__(self, path):
        self.path, self.ticks, self.frames = Path(path), [], defaultdict(list)

    def tick(self):
        self.ticks.append(time.monotonic())

    def frame(self, camera, message):
        self.frames[camera].append((time.monotonic(), int(message.header.frame_id)))

    def save(self):
        self.path.write_text(json.dumps([self.ticks, list(self.frames.values())]))


def run_bridge(log):
    class Sensors(bridge.Sensors):
        def _on_image(self, name, message, time):
            log.frame(name, message)
            super()._on_image(name, message, time)

    class Bridge(bridge.BridgeNode):
        def configure(self, values):
            super().configure(values)
            self.resources.callback(log.save)

        def _tick(self):
            log.tick()
            super()._tick()

    bridge.Sensors = Sensors
    run_node(Bridge)


def run_bare(log, topics):
    network.configure_dds()
    rclpy.init()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(log.save()))
    node = rclpy.create_node(log.path.name)
    node.create_timer(PERIOD_S, log.tick)
    for topic in topics:
        node.create_subscription(Image, topic, lambda message, topic=topic: log.frame(topic, message), 1)
    rclpy.spin(node)


def describe(path, began, ended):
    ticks, cameras = json.loads(path.read_text())
    errors = 1000 * np.abs(np.diff([at for at in ticks if began < at < ended]) - PERIOD_S)
    numbers = [[number for at, number in frames if began < at < ended] for frames in cameras]
    sent = sum(each[-1] - each[0] + 1 for each in numbers)
    lost = f"{sent - sum(map(len, numbers))} of {sent}" if sent else ""
    print(f"{path.name:20}" + "".join(f"{error:9.2f}" for error in np.percentile(errors, [50, 99, 100])), f"{lost:>14}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=40)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig, nodes = played_stack(folder, CAMERA_HZ)
        logs = [Path(folder, name) for name in ("bridge", "timer_with_cameras", "timer_alone")]
        command = nodes["bridge_node"].command
        timed = [sys.executable, __file__, "bridge", str(logs[0]), *command[command.index("--ros-args") :]]
        nodes["bridge_node"] = replace(nodes["bridge_node"], command=timed)
        topics = [camera.topic for camera in load_rig(rig).cameras.values()]
        bare = [program("cameras", __file__, "bare", logs[1], *topics), program("alone", __file__, "bare", logs[2])]
        with running([*nodes.values(), *bare]) as (supervisor, client):
            client.wait_until_ready(120)
            began = time.monotonic()
            endings = [result.reason for result in episodes(client, args.seconds)]
            ended, size = time.monotonic(), megabytes(supervisor.running["bridge_node"].pid)
        print(f"{'error, ms':20}{'p50':>9}{'p99':>9}{'worst':>9}{'frames lost':>15}")
        for log in logs:
            describe(log, began, ended)
        print(f"The episodes ended with {endings}, and the bridge took {size:.0f} MB.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["bridge"]:
        run_bridge(Log(sys.argv[2]))
    elif sys.argv[1:2] == ["bare"]:
        run_bare(Log(sys.argv[2]), sys.argv[3:])
    else:
        main()
