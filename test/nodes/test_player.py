"""Bags played into the live nodes."""

import subprocess
import sys

import pytest
from rosbags.rosbag2 import StoragePlugin, Writer

from r2a_ros.recording.bag import Bag
from r2a_ros.recording.versions import typestore

PAUSE = """
import sys
from std_srvs.srv import SetBool
from r2a_ros.nodes.clients.stack import connect
with connect() as client:
    assert client.call(SetBool, "/replay/pause", SetBool.Request(data=sys.argv[1] == "on"), "absent").success
"""


def test_a_recorded_run_plays_to_its_end_and_commands_nothing(machine, recorded_run):
    sees = machine.observer()
    output = machine.r2a("up", f"bag:={recorded_run}", "rate:=2", "dry_run:=false")
    assert "The bag has ended" in output
    assert len(sees.heard["retrieval"]) > 3
    assert sees.heard["retrieval"][-1]["task"] == "put the banana in the pot"
    assert not sees.heard["command"]


@pytest.mark.parametrize("storage", [StoragePlugin.SQLITE3, StoragePlugin.MCAP])
def test_a_bag_of_joint_states_and_cameras_loops_and_pauses(machine, recorded_run, wait, storage):
    source, folder = Bag(recorded_run), machine.folder / "plain"
    with Writer(folder, version=8, storage_plugin=storage) as writer:
        kinds = {topic: kind for topic, kind in source.types.items() if not topic.startswith("/r2a")}
        connections = {
            topic: writer.add_connection(topic, kind, typestore=typestore()) for topic, kind in kinds.items()
        }
        for topic, time_s, message in source.read(kinds):
            writer.write(
                connections[topic], round((time_s + 1.7e9) * 1e9), typestore().serialize_cdr(message, kinds[topic])
            )
    machine.start_nodes(
        bag=str(folder), loop=True, rate=4, mode="off", policy="python:waving:Waving", instruction="wave"
    )
    sees = machine.observer()
    first = sees.status(phase="running")
    wait(lambda: sees.heard["status"][-1]["episode"] > first["episode"])
    assert "clock_jump" in {status["reason"] for status in sees.heard["status"]}

    machine.finish(machine.start(sys.executable, "-c", PAUSE, "on", stdout=subprocess.PIPE, text=True))
    diagnostics = len(sees.heard["diagnostics"])
    wait(lambda: len(sees.heard["diagnostics"]) > diagnostics + 1)
    assert sees.heard["diagnostics"][-1]["bridge_node: episode"]["tick_rate_hz"] == 0
    machine.finish(machine.start(sys.executable, "-c", PAUSE, "off", stdout=subprocess.PIPE, text=True))
    sees.status(phase="running")
    assert not sees.heard["command"]
