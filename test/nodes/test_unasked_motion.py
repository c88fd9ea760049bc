"""Through the five nodes, with physics: nothing moves, and nothing is let go, unless someone has asked."""

import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

from r2a_ros.config import share_path
from r2a_ros.method.store.folder import Model, read_model, write_model

BANANA = "put the banana in the pot"
ARGUMENTS = {"policy": "python:fickle:Fickle"}
RECONFIGURE = ["deactivate", "cleanup", "configure", "activate"]


def start(machine):
    machine.start_nodes(camera_rate_hz=5, **ARGUMENTS)
    machine.sees = machine.observer()


@pytest.fixture
def stack(shared):
    """Ready for a task, in a new scene."""
    stack = shared(start)
    behave(stack, "well")
    stack.sees.status()
    stack.r2a("scene")
    if stack.sees.status()["phase"] == "fault":
        stack.r2a("robot", "reset")
    stack.sees.status(obstacle="")
    return stack


def behave(stack, behaviour):
    (stack.folder / "behaviour").write_text(behaviour)


def restart(stack, name, number=signal.SIGTERM, **changes):
    stack.nodes[name].send_signal(number)
    stack.nodes[name].wait()
    time.sleep(0.3)  # Its last messages are then in.
    stack.start_nodes(nodes=name, **ARGUMENTS, **changes)


class Travel:
    """How far any joint of either arm goes from now on."""

    def __init__(self, stack):
        self.heard = [stack.sees.heard[name] for name in ("joints", "right_joints")]
        self.since = [len(states) - 1 for states in self.heard]

    def rad(self):
        arms = (states[since:] for states, since in zip(self.heard, self.since, strict=True))
        return max(np.ptp([list(state.values())[:6] for state in states], axis=0).max() for states in arms)


def lift_the_banana_and_stop(stack, wait):
    behave(stack, "lift")
    (stack.folder / "lifted").unlink(missing_ok=True)
    run, right = stack.start_r2a("run", BANANA, "--mode", "off", "--timeout", "60"), stack.sees.heard["right_joints"]
    wait((stack.folder / "lifted").exists, "the lift")
    stack.r2a("robot", "stop")
    stack.finish(run, status=1)
    behave(stack, "well")
    stack.r2a("robot", "reset")
    return len(right), len(stack.sees.heard["right_command"]) - 1


def assert_still_held(stack, since):
    """Fingers that are squeezing can only stay open on an object."""
    fingers = [state["left_finger"] for state in stack.sees.heard["right_joints"][since[0] :]]
    assert 0.03 < min(fingers) <= max(fingers) < 0.04
    assert max(command["gripper"] for command in stack.sees.heard["right_command"][since[1] :]) < -0.5


def test_a_policy_that_stands_still_is_not_moved_and_stalls(stack):
    behave(stack, "hold")
    travel = Travel(stack)
    output = stack.r2a("run", BANANA)
    assert travel.rad() < 0.15
    assert output.startswith("stalled") and "R2A made 0% of the motion" in output


@pytest.mark.parametrize("mode", ["correct", "shadow", "off"])
def test_a_policy_that_answers_in_degrees_moves_nothing(stack, mode):
    behave(stack, "degrees")
    stack.r2a("scene", "--shift", "start")
    stack.sees.status(obstacle="")
    time.sleep(0.5)
    travel, run = Travel(stack), stack.start_r2a("run", BANANA, "--mode", mode, "--timeout", "2")
    output = run.communicate()[0]
    assert travel.rad() < 0.01
    assert "bad_chunk" in output and "far outside the robot's range" in output


def test_a_held_object_is_kept_through_a_stop_and_a_move_and_refuses_a_task_until_released(stack, wait):
    since = lift_the_banana_and_stop(stack, wait)
    stack.r2a("robot", "start")
    assert_still_held(stack, since)
    assert "r2a robot release" in stack.r2a("run", "hand over the baton", status=1)
    assert_still_held(stack, since)
    assert stack.sees.status()["holding"] == ["right_gripper"]
    travel = Travel(stack)
    stack.r2a("robot", "release")
    assert stack.sees.heard["right_joints"][-1]["left_finger"] > 0.055 and travel.rad() < 0.02
    assert stack.sees.status()["holding"] == []


def test_a_task_that_is_meant_to_begin_with_a_held_object_runs(stack, wait):
    since = lift_the_banana_and_stop(stack, wait)
    behave(stack, "lift")
    assert stack.r2a("run", BANANA, "--holding", "--mode", "off", "--timeout", "1").startswith("time_limit")
    assert_still_held(stack, since)


@pytest.mark.parametrize("upset", ["killed", "stalled"])
def test_a_held_object_is_kept_by_a_bridge_that_was_killed_or_stalled(stack, wait, upset):
    since = lift_the_banana_and_stop(stack, wait)
    if upset == "killed":
        restart(stack, "bridge_node", signal.SIGKILL)
    else:  # The simulation waits two seconds for its bridge, and then its clock runs on.
        stack.nodes["bridge_node"].send_signal(signal.SIGSTOP)
        stamp = len(stack.sees.heard["joints"])
        wait(lambda: len(stack.sees.heard["joints"]) > stamp + 40)
        stack.nodes["bridge_node"].send_signal(signal.SIGCONT)
    stack.sees.status(obstacle="")
    stack.r2a("robot", "park")
    assert_still_held(stack, since)


@pytest.mark.parametrize("upset", ["reconfigured", "restarted"])
def test_a_stop_outlives_its_bridge_until_a_reset(stack, upset):
    stack.r2a("robot", "stop")
    if upset == "reconfigured":
        stack.finish(stack.start_peer("manager", "bridge_node", *RECONFIGURE, stdout=subprocess.PIPE, text=True))
    else:
        restart(stack, "bridge_node", signal.SIGKILL)
    stack.sees.status()
    travel, run = Travel(stack), stack.start_r2a("run", BANANA, "--timeout", "2")
    output = run.communicate()[0]
    assert travel.rad() < 0.01
    assert "An operator stopped the robot" in output
    stack.r2a("robot", "reset")
    assert stack.r2a("run", BANANA, "--timeout", "1").startswith("time_limit")


def test_a_bridge_that_stands_still_names_itself(stack, wait):
    run = stack.start_r2a("run", BANANA)
    stack.sees.status(phase="running")
    stack.nodes["bridge_node"].send_signal(signal.SIGSTOP)
    heard = len(stack.sees.heard["joints"])
    wait(lambda: len(stack.sees.heard["joints"]) > heard + 60)  # The simulation's clock runs on without its bridge.
    stack.nodes["bridge_node"].send_signal(signal.SIGCONT)
    assert "bridge_stalled: The bridge itself" in stack.finish(run, status=1)


def test_a_task_that_is_already_done_is_refused_and_another_instruction_is_never_done(stack):
    assert stack.r2a("run", BANANA).startswith("done")
    assert "refused: That is already done" in stack.r2a("run", BANANA, status=1)
    assert stack.r2a("run", "do not touch the banana", "--mode", "off", "--timeout", "1").startswith("time_limit")


def test_nodes_on_different_models_refuse_a_task(stack):
    other = shutil.copytree(share_path("models", "aloha_sim"), stack.folder / "other")
    model = read_model(other)[1]
    write_model(other, Model(model.robot, model.demonstrations[1:], model.weights))
    restart(stack, "rectifier_node", model=str(other))
    while "rectifier_node runs model" not in stack.sees.status()["obstacle"]:
        assert stack.nodes["rectifier_node"].poll() is None
    assert "same model" in stack.r2a("run", BANANA, "--wait", "3", status=1)
    restart(stack, "rectifier_node")


def test_a_fresh_launch_forgets_a_stop_and_moves_nothing(stack):
    stack.r2a("robot", "stop")
    for node in stack.nodes.values():
        node.kill()
        node.wait()
    time.sleep(0.3)
    commands = len(stack.sees.heard["command"])
    stack.start_nodes(camera_rate_hz=5, **ARGUMENTS)
    assert stack.sees.status(obstacle="")["phase"] == "idle"
    assert len(stack.sees.heard["command"]) == commands
