"""A light stand-in for a real rig, on the wall clock: drivers and a policy that play one demonstration to and fro.

The bridge runs dry against it, so it does all its work but the last call to the motors' drivers.
Run as a program, this is the drivers: `playback.py RIG CAMERA_HZ`.
"""

import contextlib
import functools
import itertools
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
import yaml
from sensor_msgs.msg import Image, JointState

from r2a_ros.config import read_yaml, share_path
from r2a_ros.launcher import network
from r2a_ros.launcher.process import Process
from r2a_ros.launcher.stack import processes
from r2a_ros.launcher.supervisor import supervise
from r2a_ros.messages import Phase
from r2a_ros.method.store.folder import read_model
from r2a_ros.nodes.clients.stack import connect
from r2a_ros.nodes.drivers.sim import SimDriver
from r2a_ros.nodes.images import to_raw
from r2a_ros.robot.rig import load_rig

MODEL = share_path("models", "aloha_sim")
JOINTS_HZ = 50
PATIENT = {"joint_timeout_s": 1, "image_timeout_s": 5, "reply_timeout_s": 30, "node_timeout_s": 30}
"""A busy machine should show in the figures, and not end the run."""


class Playback:
    """The policy. Every process finds the same frame from the clock."""

    def __init__(self):
        self.demo = read_model(MODEL)[1].demonstrations[0]

    def frames(self, count):
        last = len(self.demo.states) - 1
        return np.abs((round(time.monotonic() * self.demo.fps) + np.arange(count)) % (2 * last) - last)

    def infer(self, observation):
        return self.demo.actions[self.frames(50), : len(observation.state)]


def program(name, path, *arguments):
    """A Python file as one more process to supervise."""
    return Process(name, [sys.executable, str(path), *map(str, arguments)], {"OMP_NUM_THREADS": "1"})


@contextlib.contextmanager
def running(nodes):
    """Starts processes in a ROS domain of their own, and gives their supervisor and a client."""
    os.environ["ROS_DOMAIN_ID"] = str(network.unused_domain())
    with tempfile.TemporaryDirectory() as home, Path(home, "output").open("w") as log:
        os.environ["ROS_HOME"] = home
        os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *sys.path])
        try:
            with supervise(nodes, log) as supervisor, connect(supervisor.check) as client:
                yield supervisor, client
        except Exception:
            print(Path(log.name).read_text()[-4000:], file=sys.stderr)
            raise


def played_stack(folder, camera_hz):
    """The path of a rig with two cameras, and its processes by name."""
    rig = Path(folder, "rig.yaml")
    rig.write_text(yaml.safe_dump(read_yaml(share_path("config", "rigs", "sim.yaml")) | {"driver": "interbotix"}))
    given = {"robot": str(rig), "model": str(MODEL), "policy": "python:playback:Playback", "dry_run": True}
    given["auto_end"] = False  # The motion never ends.
    nodes = [*processes(given | PATIENT), program("drivers", __file__, rig, camera_hz)]
    return rig, {node.name: node for node in nodes}


def episodes(client, seconds):
    """Runs episodes for this long, and yields each one's result."""
    instruction, end = Playback().demo.instruction, time.monotonic() + seconds
    while time.monotonic() < end:
        if client.status and client.status.phase == Phase.FAULT:
            client.request("reset")
            client.wait(lambda: client.status.phase != Phase.FAULT, 10)
        client.wait_until_ready(120)
        yield client.run_task(instruction)


def megabytes(pid, kind="Rss"):
    """Resident memory, libraries and DDS's shared segments included; or, as `Anonymous`, the process's own alone."""
    line = next(line for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines() if line.startswith(kind))
    return int(line.split()[1]) / 1024


def cpu_seconds(pid):
    """The processor time that a process has used."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def main():
    rig, playback = load_rig(sys.argv[1]), Playback()
    network.configure_dds()
    rclpy.init()
    node = rclpy.create_node("drivers")
    driver = SimDriver(rig)
    arms = {arm: node.create_publisher(JointState, driver.state_topic(arm), 2) for arm in rig.robot.arms}
    rows, columns = np.indices((480, 640))
    picture = to_raw(np.stack([rows % 256, columns % 256, (rows ^ columns) % 256], -1).astype(np.uint8))

    def publish_joints():
        state = playback.demo.states[playback.frames(1)[0]]
        for arm, publisher in arms.items():
            message = driver.state_message(arm, state)
            message.header.stamp = node.get_clock().now().to_msg()
            publisher.publish(message)

    def publish_picture(publisher, numbers):
        """Frames are numbered, so that a subscriber can count those that it lost."""
        number = next(numbers)
        picture.header.stamp, picture.header.frame_id = node.get_clock().now().to_msg(), str(number)
        for index, byte in enumerate(number.to_bytes(4, "little")):  # A picture that repeats counts as a blind camera.
            picture.data[index] = byte
        publisher.publish(picture)

    node.create_timer(1 / JOINTS_HZ, publish_joints)
    for camera in rig.cameras.values():
        publisher = node.create_publisher(Image, camera.topic, 10)
        node.create_timer(1 / float(sys.argv[2]), functools.partial(publish_picture, publisher, itertools.count()))
    rclpy.spin(node)


if __name__ == "__main__":
    main()
