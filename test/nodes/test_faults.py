"""Real processes die, freeze and are signalled. Each case ends in a hold, and the stack then carries on."""

import signal
import subprocess
import time

import numpy as np
import pytest

from r2a_ros.evaluation.replay import replay
from r2a_ros.recording.bag import Bag

RIG = """
robot: mobile_aloha
driver: sim
arms:
  left: {namespace: /follower_left, gripper: stanford}
  right: {namespace: /follower_right, gripper: stanford}
cameras:
  cam_high: {topic: /cam_high/camera/color/image_rect_raw}
  cam_extra: {topic: /extra/compressed, compressed: true, reliable: false}
"""


def start(machine):
    (machine.folder / "my rig.yaml").write_text(RIG)
    machine.arguments = {"robot": str(machine.folder / "my rig.yaml"), "policy": "python:waving:Waving"}
    machine.start_nodes(nodes="sim_node", camera_rate_hz=5)
    machine.start_nodes(nodes="vla_node,retriever_node,rectifier_node,bridge_node", **machine.arguments)
    machine.camera = machine.start_peer("camera", "/extra/compressed", "sim")
    machine.sees = machine.observer()


@pytest.fixture
def stack(shared):
    return shared(start)


def make_ready(stack):
    while (status := stack.sees.status())["obstacle"]:
        if status["phase"] == "fault":
            stack.r2a("robot", "reset")


def begin(stack):
    """Starts `r2a run`, and returns it once the arms are moving under the policy."""
    make_ready(stack)
    run = stack.start_r2a("run", "put the banana in the pot", "--timeout", "300")
    began = stack.sees.status(phase="running", moving=True)
    while stack.sees.status(phase="running")["stamp"] < began["stamp"] + 0.6:
        pass
    return run


def restart(stack, name, **changes):
    stack.nodes[name].terminate()
    stack.nodes[name].wait()
    stack.start_nodes(nodes=name, **stack.arguments, **changes)


def assert_came_to_rest(stack, wait):
    """The last commands brake the wrist to a stop, with the gripper still closed."""

    def at_rest():
        commands = stack.sees.heard["command"][-2:]
        return commands[0] == commands[1] and commands[1]["gripper"] == pytest.approx(-0.6213, abs=1e-3)

    assert wait(at_rest)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("vla_node", "policy_failed"),
        ("retriever_node", "retriever_failed"),
        ("rectifier_node", "rectifier_failed"),
    ],
)
def test_a_killed_node_holds_and_rejoins_when_restarted(stack, wait, name, reason):
    run = begin(stack)
    stack.nodes[name].kill()
    assert reason in stack.finish(run, status=1)
    assert_came_to_rest(stack, wait)
    restart(stack, name)
    assert "r2a robot reset" in stack.r2a("run", "again", status=1)


def test_a_frozen_camera_holds_and_the_half_minute_before_is_saved_without_recording(stack, wait):
    run = begin(stack)
    stack.camera.send_signal(signal.SIGSTOP)
    try:
        assert "stale_image: No new image from cam_extra for 0.5" in stack.finish(run, status=1)
    finally:
        stack.camera.send_signal(signal.SIGCONT)
    assert_came_to_rest(stack, wait)

    saved = wait(lambda: list(stack.folder.glob("r2a_faults/*_stale_image/metadata.yaml")))[0].parent
    statuses = [status for _, _, status in Bag(saved).read(["/r2a/status"])]
    assert statuses[-1].reason == "stale_image"
    assert {"/extra/compressed", "/r2a/observation", "/r2a/corrected_chunk"} <= Bag(saved).types.keys()
    replay(saved).require_same()


@pytest.mark.parametrize(("fault", "words"), [("black", "cam_extra is black"), ("repeat", "cam_extra repeats")])
def test_a_blind_camera_holds_and_is_named(stack, wait, fault, words):
    run = begin(stack)
    (stack.folder / fault).touch()
    try:
        assert f"blind_camera: {words}" in stack.finish(run, status=1)
        assert_came_to_rest(stack, wait)
        # Only a real rig's cameras are expected to have noise.
        (stack.folder / "real.yaml").write_text(RIG.replace("driver: sim", "driver: interbotix"))
        rig = [] if fault == "black" else ["robot:=real.yaml", "mode:=off", "policy:=python:waving:Waving"]
        assert f"FAIL  {words}" in stack.r2a("check", *rig, status=1)
    finally:
        (stack.folder / fault).unlink()


def test_pause_resume_change_of_task_and_stop(stack, wait):
    first = begin(stack)
    stack.r2a("robot", "pause")
    stack.sees.status(phase="paused", moving=False)
    stack.r2a("robot", "resume")
    stack.sees.status(phase="running", moving=True)
    second = stack.start_r2a("run", "hand over the baton", "--mode", "shadow", "--timeout", "300")
    assert stack.finish(first).startswith("replaced")
    episode = stack.sees.status(phase="running", moving=True, mode="shadow")["episode"]
    for topic in ("retrieval", "path"):
        wait(lambda topic=topic: stack.sees.heard[topic][-1]["episode"] == episode, f"shadow {topic}")
    stack.r2a("robot", "stop")
    assert "stop_requested" in stack.finish(second, status=1)
    assert "reset" in stack.r2a("robot", "park", status=1)


def test_ctrl_c_on_run_cancels_and_the_arms_can_then_park(stack, wait):
    run = begin(stack)
    run.send_signal(signal.SIGINT)
    stack.finish(run, status=130)
    stack.sees.status(phase="idle", reason="cancelled", moving=False)
    assert_came_to_rest(stack, wait)
    stack.r2a("robot", "park")
    assert stack.sees.heard["joints"][-1]["shoulder"] == pytest.approx(-1.75, abs=0.05)
    stack.r2a("robot", "start")
    assert stack.sees.heard["joints"][-1]["shoulder"] == pytest.approx(-0.96, abs=0.2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signalled_bridge_brakes_before_it_exits(stack, wait, number):
    run = begin(stack)
    stack.nodes["bridge_node"].send_signal(number)
    assert "shutdown" in stack.finish(run, status=1)
    assert stack.nodes["bridge_node"].wait() == 0
    assert_came_to_rest(stack, wait)
    restart(stack, "bridge_node")


def test_a_killed_bridge_leaves_the_arms_where_they_are_and_a_whole_bag(stack, wait):
    bag = stack.folder / "killed"
    make_ready(stack)
    restart(stack, "bridge_node", record=str(bag))
    run = begin(stack)
    wait(lambda: "/r2a/corrected_chunk" in (bag / "metadata.yaml").read_text())
    time.sleep(1.2)
    stack.nodes["bridge_node"].kill()
    assert "fallen silent" in stack.finish(run, status=1)
    commands, joints = len(stack.sees.heard["command"]), stack.sees.heard["joints"]
    assert np.ptp([state["wrist_rotate"] for state in joints[-10:]]) < 1e-3
    restart(stack, "bridge_node")
    stack.sees.status(phase="idle", obstacle="")
    assert len(stack.sees.heard["command"]) == commands
    assert replay(bag).stages["command"].compared > 10


def test_a_killed_simulation_holds_and_rejoins(stack):
    run = begin(stack)
    stack.nodes["sim_node"].kill()
    assert "The clock has stopped" in stack.finish(run, status=1)
    stack.start_nodes(nodes="sim_node", camera_rate_hz=5)
    run = begin(stack)
    stack.r2a("robot", "finish")
    assert stack.finish(run).startswith("done")


def test_deactivating_holds_and_parameters_change_only_while_unconfigured(stack, wait):
    run = begin(stack)
    steps = ["speed:=0.5", "deactivate", "cleanup", "speed:=3", "speed:=0.5", "configure", "activate"]
    answers = stack.finish(stack.start_peer("manager", "bridge_node", *steps, stdout=subprocess.PIPE, text=True))
    assert [line.startswith("True") for line in answers.splitlines()] == [False, True, True, False, True, True, True]
    assert "shutdown" in stack.finish(run, status=1)
    assert_came_to_rest(stack, wait)
    run = begin(stack)
    stack.r2a("robot", "finish")
    assert stack.finish(run).startswith("done")


def test_check_names_a_wrong_topic_and_a_qos_mismatch(stack):
    make_ready(stack)
    wrong = RIG.replace(", reliable: false", "").replace("/cam_high/", "/cam_top/")
    (stack.folder / "wrong.yaml").write_text(wrong)
    output = stack.r2a("check", "robot:=wrong.yaml", status=1)
    assert "Set `reliable: false`" in output
    assert "Nothing publishes /cam_top/" in output
    assert "/cam_high/camera/color/image_rect_raw" in output


def test_a_dry_run_sends_nothing(stack):
    restart(stack, "bridge_node", dry_run=True)
    stack.sees.status(dry_run=True, obstacle="")
    commands = len(stack.sees.heard["command"])
    assert "time_limit" in stack.r2a("run", "hand over the baton", "--timeout", "2")
    assert len(stack.sees.heard["command"]) == commands
    stack.close()
