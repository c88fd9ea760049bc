import contextlib
import dataclasses
import re

import numpy as np
import pytest
import yaml

from r2a_ros.errors import ConfigError
from r2a_ros.launcher.stack import processes
from r2a_ros.policies import loading
from r2a_ros.robot.gripper import load_calibration
from r2a_ros.robot.rig import load_rig

URL = "openpi://127.0.0.1:1"
STANFORD, INTERBOTIX = load_calibration("stanford"), load_calibration("interbotix")
openpi = pytest.mark.parametrize("server", ["openpi"], indirect=True)


@pytest.fixture
def write(tmp_path):
    def write(content, name="policy.yaml"):
        (tmp_path / name).write_text(content if isinstance(content, str) else yaml.safe_dump(content))
        return str(tmp_path / name)

    return write


@pytest.fixture
def launch(write):
    """The lines that a launch asks for, on a rig with these grippers and cameras."""

    def launch(config=None, gripper="interbotix", cameras=("cam_high", "cam_left_wrist", "cam_right_wrist"), **given):
        rig = {
            "robot": "mobile_aloha",
            "driver": "interbotix",
            "arms": {arm: {"namespace": f"/{arm}", "gripper": gripper} for arm in ("left", "right")},
            "cameras": {name: {"topic": f"/{name}"} for name in cameras},
        }
        arguments = {"robot": write(rig, "rig.yaml"), "mode": "off", "policy": URL}
        try:
            processes(arguments | {"policy_config": write(config) if config else ""} | given)
        except ConfigError as error:
            assert "Say which holds" in str(error)
            return yaml.safe_load("\n".join(re.findall(r"(?m)^    (.*)", str(error))))
        return {}

    return launch


def test_a_real_rig_starts_with_openpi_only_once_the_printed_lines_are_written(launch):
    assert (lines := launch()) == {"colours": "rgb", "gripper": "stanford"}
    assert launch({"colours": "bgr"}) == {"gripper": "stanford"}
    assert not launch(lines)
    assert not launch({"colours": "bgr", "gripper": "robot"})


def test_the_gripper_is_not_asked_about_where_it_is_stanfords_or_converted_by_units(launch):
    assert launch(gripper="stanford") == {"colours": "rgb"}
    units = {name: {"robot": [0, 1], "policy": [0.6, 1]} for name in ("left_gripper", "right_gripper")}
    assert launch({"state_units": units, "action_units": units}) == {"colours": "rgb"}
    assert "gripper" in launch({"action_units": units})


def test_openpi_does_not_run_without_a_wrist_camera_until_that_is_stated(launch):
    config, cameras = {"colours": "rgb", "gripper": "robot"}, ("cam_high", "cam_left_wrist", "wrist_right")
    assert (lines := launch(config, cameras=cameras)) == {"optional_cameras": ["cam_low", "cam_right_wrist"]}
    assert not launch(config | lines, cameras=cameras)


def test_nothing_is_asked_for_the_simulation_a_bag_or_another_kind_of_policy(launch, recorded_run):
    assert not launch(robot="sim")
    assert not launch(bag=str(recorded_run))
    assert not launch(policy="gr00t://127.0.0.1:1")


def test_a_node_that_is_started_by_itself_asks_too():
    with pytest.raises(ConfigError, match="colours: rgb"):
        loading.load_rig_policy(URL, load_rig("aloha"))
    loading.load_rig_policy(URL, load_rig("aloha"), replaying=True).close()


@openpi
@pytest.mark.parametrize("stated", ["stanford", STANFORD.model_dump(mode="json")])
def test_the_policy_reads_the_true_travel_and_its_closed_closes_the_gripper(server, write, observation, stated):
    angles = np.array([-0.6213, 0.4, 0.9, 1.3, 1.491])  # openpi's released checkpoints close to 0.4 rad.
    chunk = np.zeros((5, 14))
    chunk[:, [6, 13]] = STANFORD.action_from_motor(angles)[:, None]
    server.answer = lambda _: chunk
    state = np.full(14, INTERBOTIX.state_from_finger(0.05), np.float32)
    config = write({"colours": "rgb", "gripper": stated})
    with contextlib.closing(loading.load_rig_policy(server.url, load_rig("mobile_aloha"), config)) as policy:
        actions = policy.infer(dataclasses.replace(observation, state=state))
    assert STANFORD.finger_from_state(server.requests[0]["state"][[6, 13]]) == pytest.approx(0.05)
    closed = INTERBOTIX.motor_rad[0]
    for column in (6, 13):
        assert INTERBOTIX.motor_from_action(actions[:, column]) == pytest.approx([closed, closed, *angles[2:]])
    assert not actions[:, :6].any()


@openpi
def test_without_a_rig_the_robots_gripper_range_is_asked_for(server, load, observation):
    with pytest.raises(ConfigError, match="robot_gripper: interbotix"):
        load(server.url, gripper="stanford")
    load(server.url, gripper="stanford", robot_gripper="interbotix").infer(observation)
    load(server.url, gripper="robot").infer(observation)
    converted, unchanged = (request["state"][6] for request in server.requests)
    assert STANFORD.finger_from_state(converted) == pytest.approx(INTERBOTIX.finger_from_state(unchanged))
