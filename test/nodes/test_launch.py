"""The launch files under the genuine `ros2 launch`, where that is installed."""

import shutil
import signal
import subprocess

import pytest

from r2a_ros.config import share_path

OUTPUT = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


@pytest.fixture
def ros2(machine):
    if not shutil.which("ros2"):
        pytest.skip("the ros2 command is not installed")
    profile = str(share_path("config/dds/local.xml"))
    environment = {"FASTRTPS_DEFAULT_PROFILES_FILE": profile, "FASTDDS_DEFAULT_PROFILES_FILE": profile}
    return lambda *arguments: machine.start("ros2", *arguments, environment=environment, **OUTPUT)


def test_a_goal_runs_on_the_launched_stack(machine, ros2):
    launch = ros2("launch", share_path("launch/r2a.launch.py"), "shift:=start", "seed:=1")
    machine.observer().status(obstacle="")
    goal = ros2(
        "action", "send_goal", "/r2a/run_task", "r2a_msgs/action/RunTask", "{instruction: put the banana in the pot}"
    )
    assert "success: true" in machine.finish(goal)
    launch.send_signal(signal.SIGINT)
    assert machine.finish(launch).count("process has finished cleanly") == 5


def test_a_mistyped_argument_starts_nothing(machine, ros2):
    output, _ = ros2("launch", share_path("launch/r2a.launch.py"), "dryrun:=true").communicate()
    assert "Did you mean 'dry_run'" in output
    assert "process started" not in output


def test_a_bag_plays_to_its_end(machine, ros2, recorded_run):
    output = machine.finish(ros2("launch", share_path("launch/replay.launch.py"), f"bag:={recorded_run}"))
    assert "Running." in output
    assert "The bag has ended." in output
