"""All five nodes as processes over DDS, used as an operator would."""

import signal
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

BANANA = "put the banana in the pot"


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def start(machine):
    machine.up = machine.start_r2a("up", "shift:=start", "strength:=5", "seed:=1")
    machine.sees = machine.observer()
    machine.sees.status(obstacle="")


@pytest.fixture
def stack(shared):
    return shared(start)


@pytest.fixture
def unused_stack(stack, shared):
    """One that has run no task, so that its arms are still at their displaced start."""
    if any(status["phase"] != "idle" for status in stack.sees.heard["status"]):
        stack.close()
    return shared(start)


def test_five_nodes_run_and_nothing_moves_unasked(unused_stack, wait):
    wait(lambda: len(unused_stack.sees.heard["status"]) > 100)
    assert len(children_of(unused_stack.up)) == 5
    assert not unused_stack.sees.heard["command"]


def test_nothing_listens_beyond_loopback(stack):
    sockets = stack.finish(stack.start("ss", "-Hlntu", stdout=subprocess.PIPE, text=True)).splitlines()
    assert len(sockets) >= 5
    assert {line.split()[4].rpartition(":")[0] for line in sockets} == {"127.0.0.1"}


def test_check_notes_the_start_pose_and_saves_the_images(unused_stack):
    output = unused_stack.r2a("check")
    assert "outside the demonstrated starts" in output
    assert "50 steps of 14 values" in output
    assert cv2.imread(str(unused_stack.folder / "runs/check/cam_high.png")).std() > 5
    assert not unused_stack.sees.heard["command"]


def test_a_task_is_finished_from_a_displaced_start(unused_stack):
    heard = unused_stack.sees.heard
    assert unused_stack.r2a("run", BANANA).startswith("done")
    phases = [status["phase"] for status in heard["status"]]
    assert phases.count("moving") > 25
    assert heard["retrieval"][-1]["task"] == BANANA
    assert heard["retrieval"][-1]["progress"] > 0.6
    running = [status["stamp"] for status in heard["status"] if status["phase"] == "running"]
    assert np.median(np.diff(running)) == pytest.approx(0.02)
    assert len(heard["command"]) > 0.9 * len(running)
    assert heard["diagnostics"][-1]["bridge_node: /follower_left/joint_states"]["rate_hz"] > 0


def test_any_task_can_be_asked_of_a_new_scene(stack):
    assert stack.r2a("scene", "--seed", "3").strip() == BANANA
    assert stack.r2a("run", "Hand over the baton.").startswith("done")


def test_a_dim_scene_and_another_wording_are_aligned_for_the_policy(stack):
    stack.r2a("scene", "--shift", "light", "--strength", "5")
    assert stack.r2a("run", "could you get the banana into the pot?").startswith("done")
    assert stack.sees.heard["aligned"][-1] == [f"instruction: {BANANA}", "cam_high: light", "cam_low: light"]


def test_markers_are_published_once_someone_looks(stack, wait):
    viewer = stack.observer("view")
    run = stack.start_r2a("run", stack.r2a("scene", "cube_to_drawer").strip(), "--timeout", "3")
    stack.finish(run)
    assert wait(lambda: viewer.heard["arms"])[-1]["arms"] > 100
    drawn = wait(lambda: viewer.heard["correction"])[-1]
    assert drawn.keys() == {"graph", "segments", "policy", "reference", "executed"}
    assert drawn["segments"] == 8 * drawn["reference"]


def test_a_second_bridge_is_refused(stack):
    assert "Another bridge already drives" in stack.r2a("up", "nodes:=bridge_node", status=1)


def test_ctrl_c_leaves_no_process(stack):
    nodes = children_of(stack.up)
    stack.up.send_signal(signal.SIGINT)
    stack.finish(stack.up)
    assert not any(Path(f"/proc/{pid}").exists() for pid in nodes)
    stack.close()
