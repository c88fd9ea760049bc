"""All five nodes as processes over DDS, used as an operator would."""

import re
import signal
import subprocess
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

BANANA = "put the banana in the pot"


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


@pytest.fixture(scope="module")
def stack(make_machine):
    machine = make_machine()
    machine.up = machine.start_r2a("up", "shift:=start", "strength:=5", "seed:=1")
    machine.sees = machine.observer()
    machine.sees.status(obstacle="")
    return machine


def test_five_nodes_run_and_nothing_moves_unasked(stack, wait):
    wait(lambda: len(stack.sees.heard["status"]) > 100)
    assert len(children_of(stack.up)) == 5
    assert not stack.sees.heard["command"]


def test_nothing_listens_beyond_loopback(stack):
    sockets = stack.finish(stack.start("ss", "-Hlntu", stdout=subprocess.PIPE, text=True)).splitlines()
    assert len(sockets) >= 5
    assert {line.split()[4].rpartition(":")[0] for line in sockets} == {"127.0.0.1"}


def test_check_notes_the_start_pose_and_saves_the_images(stack):
    output = stack.r2a("check")
    assert "outside the demonstrated starts" in output
    assert "50 steps of 14 values" in output
    assert cv2.imread(str(stack.folder / "runs/check/cam_high.png")).std() > 5
    assert not stack.sees.heard["command"]


def test_a_task_is_finished_from_a_displaced_start(stack):
    heard = stack.sees.heard
    assert stack.r2a("run", BANANA).startswith("done")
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


def test_the_demo_prints_both_outcomes_and_saves_a_video(machine):
    output = machine.r2a("demo", "--out", "my demo", "--record", "my bag")
    assert len(re.findall(r"(policy alone|With R2A): +(succeeded|failed) after [\d.]+ s", output)) == 2
    with av.open(str(machine.folder / "my demo/demo.mp4")) as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) > 50
    assert frames[0].shape[1] > 1280
    assert np.abs(frames[0].astype(int) - frames[-1]).mean() > 1
    assert "No difference over 1e-05" in machine.r2a("replay", "my bag")
    assert "never overwritten" in machine.r2a("demo", "--record", "my bag", status=1)
