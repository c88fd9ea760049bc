"""A driver is all that a family of robots needs, and it is only read from until it is connected."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from r2a_ros.config import read_yaml, share_path
from r2a_ros.launcher.stack import processes
from r2a_ros.robot.driver_registry import DRIVERS

DRY_RUN = """
import sys
import rclpy
from r2a_ros.launcher.network import configure_dds
from r2a_ros.nodes.bridge.node import BridgeNode
configure_dds()
rclpy.init()
node = BridgeNode()
node.trigger_configure()
assert node.configured
assert not [name for name in sys.modules if name.startswith("interbotix")]
assert not [each.topic_name for each in node.publishers if each.topic_name.startswith(("/follower", "/mobile_base"))]
print("configured", flush=True)
rclpy.spin(node)
"""
CHECK = """
import sys
from r2a_ros.cli.main import main
main()
assert not [name for name in sys.modules if name.startswith("interbotix")]
"""


def bridge_of(rig, **arguments):
    """The bridge's ROS arguments and environment, as a launch gives them."""
    given = {"robot": str(rig), "mode": "off", "policy": "python:waving:Waving"} | arguments
    bridge = next(process for process in processes(given) if process.name == "bridge_node")
    return bridge.command[bridge.command.index("--ros-args") :], bridge.environment


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_registered_driver_feeds_the_watchdog_and_is_commanded_unless_dry(machine, monkeypatch, wait, dry_run):
    monkeypatch.setitem(DRIVERS, "other", "other_robot:OtherDriver")
    rig = Path(machine.folder, "rig.yaml")
    rig.write_text(yaml.safe_dump(read_yaml(share_path("config/rigs/sim.yaml")) | {"driver": "other", "cameras": {}}))
    arguments, environment = bridge_of(rig, joint_timeout_s=1, dry_run=dry_run)
    machine.start_peer("other_robot", "bridge", *arguments, environment=environment)
    sees = machine.observer("other_robot")
    assert "No valid joint states from the left arm" in sees.status()["obstacle"]

    machine.start_peer("other_robot", "robot", rig)
    wait(lambda: "No sign of the policy" in sees.heard["status"][-1]["obstacle"], "both arms to be measured")
    diagnostics = sees.heard["diagnostics"]
    wait(lambda: diagnostics and diagnostics[-1]["bridge_node: /cell/measured"]["rate_hz"] > 0)

    machine.r2a("robot", "release")
    measured = wait(lambda: sees.heard["other_robot"])[-1]
    assert [measured["left_jaw"], measured["right_jaw"]] == pytest.approx([0 if dry_run else 1] * 2, abs=0.05)
    assert measured["right_axis_1"] == pytest.approx(-0.96)


def test_a_dry_run_and_a_check_beside_it_leave_interbotix_arms_alone(machine):
    arguments, environment = bridge_of("mobile_aloha", dry_run=True)
    piped = {"stdout": subprocess.PIPE, "text": True}
    bridge = machine.start(sys.executable, "-c", DRY_RUN, *arguments, environment=environment, **piped)
    assert bridge.stdout.readline() == "configured\n"
    # That bridge has the arms' locks, so a check that took them would fail.
    check = machine.start(sys.executable, "-c", CHECK, "check", "robot:=mobile_aloha", "mode:=off", **piped)
    assert "Nothing publishes /follower_left/joint_states" in machine.finish(check)
