"""The hardware path, against the genuine interbotix_xs_modules and Interbotix's own xs_sdk_sim."""

import json
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
import yaml

from r2a_ros.config import share_path

SLEEP = [0, -2.05, 1.7, 0, -2.0, 0, 0]
TELEOPERATION = """
import rclpy
from interbotix_xs_msgs.msg import JointGroupCommand
rclpy.init()
node = rclpy.create_node("teleoperation")
node.create_publisher(JointGroupCommand, "/follower_right/commands/joint_group", 1)
try:
    rclpy.spin(node)
except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
    node.destroy_node()
"""
# `r2a run` would wait for the obstacle to clear, and never ask.
ASK = """
from r2a_ros.nodes.clients.stack import connect
with connect() as client:
    client.wait(lambda: client.status, 60)
    result = client.run_task("wave")
    print(result.detail)
    assert result.reason == "refused"
"""


@pytest.fixture
def start_arms(machine, robot):
    pytest.importorskip("interbotix_xs_modules.xs_robot.core")
    packages = pytest.importorskip("ament_index_python.packages")
    script = Path(packages.get_package_prefix("interbotix_xs_sdk"), "lib/interbotix_xs_sdk/xs_sdk_sim.py")
    joints = [joint.name for joint in robot.arms[0].model.joints]
    limit = '<parent link="a"/><child link="a"/><limit lower="-3" upper="3" effort="1" velocity="3"/>'
    urdf = "".join(f'<joint name="{name}" type="revolute">{limit}</joint>' for name in [*joints, "left_finger"])
    fingers = {"left_finger": "left_finger", "right_finger": "right_finger"}

    def start(pose=SLEEP, mode="position"):
        motors = {
            "joint_order": [*joints, "gripper"],
            "sleep_positions": pose,
            "joint_state_publisher": {"topic_name": "joint_states"},
            "groups": {"arm": joints[::-1]},  # Not our order, so that names have to be matched.
            "grippers": {"gripper": {"horn_radius": 0.0275, "arm_length": 0.035, **fingers}},
            "motors": {name: {"ID": index} for index, name in enumerate([*joints, "gripper"])},
        }
        modes = {
            "groups": {"arm": {"operating_mode": mode, "profile_type": "time", "profile_velocity": 2000}},
            "singles": {"gripper": {"operating_mode": "linear_position"}},
        }
        values = {"robot_description": f'<robot name="arm"><link name="a"/>{urdf}</robot>'}
        for key, content in (("motor_configs", motors), ("mode_configs", modes)):
            values[key] = str(machine.folder / f"{key}.yaml")
            Path(values[key]).write_text(yaml.safe_dump(content))
        options = [word for key, value in values.items() for word in ("-p", f"{key}:={json.dumps(value)}")]
        # The drivers keep ROS's default DDS settings, as they do on a rig.
        return [
            machine.start(sys.executable, script, "--ros-args", "-r", f"__ns:=/follower_{side}", *options)
            for side in ("left", "right")
        ]

    return start


def start_stack(machine, policy):
    rig = yaml.safe_load(share_path("config/rigs/mobile_aloha.yaml").read_text())
    rig["cameras"] = {"cam_high": {"topic": "/camera/compressed", "compressed": True, "reliable": False}}
    (machine.folder / "rig.yaml").write_text(yaml.safe_dump(rig))
    machine.start_peer("camera", "/camera/compressed")
    # xs_sdk_sim publishes at 30 Hz from Python, and here time cannot slow down for a busy machine.
    patience = {"joint_timeout_s": 0.5, "image_timeout_s": 2, "node_timeout_s": 5}
    machine.start_nodes(robot=str(machine.folder / "rig.yaml"), mode="off", policy=policy, **patience)
    return machine.observer()


def test_the_arms_wake_run_a_task_with_the_base_and_survive_a_driver_restart(machine, start_arms, wait):
    drivers = start_arms()
    sees = start_stack(machine, "python:waving:driving")
    sees.status(obstacle="")
    joints = sees.heard["joints"]
    assert wait(lambda: joints)[-1]["shoulder"] == pytest.approx(-2.05)

    machine.r2a("robot", "start")
    assert [joints[-1][name] for name in ("shoulder", "elbow")] == pytest.approx([-0.96, 1.16], abs=0.01)
    assert not sees.heard["base"]

    assert machine.r2a("run", "wave", "--timeout", "2").startswith("time_limit")
    assert max(state["wrist_rotate"] for state in joints) > 0.3
    assert joints[-1]["gripper"] == pytest.approx(0.6197, abs=1e-3)
    assert pytest.approx([0.2, -0.1]) in sees.heard["base"]
    assert sees.heard["base"][-1] == [0, 0]

    run = machine.start_r2a("run", "wave")
    sees.status(phase="running", moving=True)
    drivers[1].send_signal(signal.SIGKILL)
    assert "No valid joint states from the right arm" in machine.finish(run, status=1)
    drivers[0].kill()
    start_arms()
    machine.r2a("robot", "reset")
    sees.status(obstacle="")
    machine.r2a("robot", "park")
    assert joints[-1]["shoulder"] == pytest.approx(-1.75, abs=0.01)


def test_a_raised_arm_is_not_dropped_by_a_mode_change(machine, start_arms):
    start_arms(pose=[0, -0.96, 1.16, 0, -0.3, 0, 0], mode="velocity")
    sees = start_stack(machine, "python:waving:Waving")
    assert "would let it fall" in sees.status(phase="fault", reason="driver_failed")["detail"]


def test_another_commander_refuses_a_task_and_holds_a_running_one(machine, start_arms):
    complaint = "teleoperation can command /follower_right too. Stop it."
    start_arms()
    teleoperation = machine.start(sys.executable, "-c", TELEOPERATION)
    sees = start_stack(machine, "python:waving:Waving")
    sees.status(phase="idle", obstacle=complaint)
    assert complaint in machine.r2a("robot", "release", status=1)
    assert complaint in machine.finish(machine.start(sys.executable, "-c", ASK, stdout=PIPE, text=True))
    assert not any(status["moving"] for status in sees.heard["status"])

    teleoperation.send_signal(signal.SIGINT)
    sees.status(obstacle="")
    machine.r2a("robot", "start")
    run = machine.start_r2a("run", "wave", "--timeout", "300")
    sees.status(phase="running", moving=True)
    machine.start(sys.executable, "-c", TELEOPERATION)
    assert f"second_driver: {complaint}" in machine.finish(run, status=1)
    sees.status(phase="fault", reason="second_driver", moving=False)
