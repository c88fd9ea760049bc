"""vla_node on a second machine, behind a slow cable and with a wrong clock."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import pytest

# Only the time of day is shifted. libfaketime's "fix" for monotonic waits makes timers stall.
WRONG_CLOCK = ["env", "FAKETIME_FORCE_MONOTONIC_FIX=0", "faketime", "--exclude-monotonic", "-f", "+5"]


@pytest.fixture
def server(new_machine):
    with contextlib.closing(new_machine()) as machine:
        yield machine


def connect(robot, server):
    ends = []
    for machine, end, address in zip((robot, server), socket.socketpair(type=socket.SOCK_SEQPACKET), "12", strict=True):
        with end:
            arguments = (end.fileno(), f"192.0.2.{address}", 0.02)
            ends.append(machine.start_peer("cable", *arguments, pass_fds=[end.fileno()], stdout=subprocess.PIPE))
        assert ends[-1].stdout.readline() == b"up\n"
    return ends


def test_tasks_finish_over_a_slow_link_and_cutting_it_holds(machine, server):
    if not (shutil.which("faketime") and os.access("/dev/net/tun", os.W_OK)):
        pytest.skip("needs faketime and /dev/net/tun")
    robot = machine
    cable, _ = connect(robot, server)
    robot.start_nodes(nodes="sim_node,rectifier_node,retriever_node,bridge_node", network="lab", seed=1)
    server.start_nodes(WRONG_CLOCK, nodes="vla_node", network="lab")
    sees = robot.observer()
    sees.status(obstacle="")
    assert robot.r2a("run", "put the banana in the pot").startswith("done")
    assert max(status["latency_s"] for status in sees.heard["status"]) > 0.03

    instruction = robot.r2a("scene", "cube_to_drawer").strip()
    run = robot.start_r2a("run", instruction)
    sees.status(phase="running", moving=True)
    cable.send_signal(signal.SIGSTOP)
    assert "policy_failed" in robot.finish(run, status=1)
    sees.status(phase="fault", moving=False)
