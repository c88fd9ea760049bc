"""Runs ROS processes on a machine of their own: a network namespace with its own shared memory."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

import pytest

from r2a_ros.launcher.interfaces import ensure_built
from r2a_ros.launcher.stack import processes

PEERS = Path(__file__).parent / "peers"
R2A = [sys.executable, "-c", "import sys; from r2a_ros.cli.main import main; sys.exit(main())"]
PATIENCE_S = 90
"""Only a broken run waits this long. Deadlines are asserted on the stack's own clock."""


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.02)
    return result


class Machine:
    def __init__(self, folder):
        self.folder, self.children, self.nodes, self.closed = folder, [], {}, False
        self.r2a_command = R2A
        self.environment = os.environ | {"ROS_DOMAIN_ID": "7", "ROS_HOME": str(folder)}
        self.environment["ROS_PYTHON_CHECK_FIELDS"] = "1"  # As Humble always does.
        self.environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PEERS), os.environ.get("PYTHONPATH")]))
        as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
        script = "ip link set lo up && mount -t tmpfs none /dev/shm && echo up && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--mount", *as_root, "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if self._holder.stdout.readline() != b"up\n":
            pytest.skip("this user cannot make a network namespace")
        self._enter = ["nsenter", "-t", str(self._holder.pid), "--net", "--mount", f"--wd={folder}"]
        self._enter += ["--user", "--preserve-credentials"] if as_root else []
        self._enter += ["setpriv", "--pdeathsig", "KILL"]  # Even a killed test run leaves nothing behind.

    def start(self, *command, environment=None, **options):
        env = self.environment | (environment or {})
        child = subprocess.Popen([*self._enter, *map(str, command)], env=env, start_new_session=True, **options)
        self.children.append(child)
        return child

    def start_peer(self, name, *arguments, **options):
        return self.start(sys.executable, PEERS / f"{name}.py", *arguments, **options)

    def start_r2a(self, *arguments):
        return self.start(*self.r2a_command, *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def r2a(self, *arguments, status=0):
        """Runs a command to its end, checks its exit status, and returns what it printed."""
        return self.finish(self.start_r2a(*arguments), status)

    def finish(self, child, status=0):
        output, _ = child.communicate(timeout=2 * PATIENCE_S)
        assert child.returncode == status, output
        assert "Traceback" not in output
        return output

    def start_nodes(self, wrapper=(), **arguments):
        """Starts nodes exactly as the launch file does, but one by one, so that each can be killed."""
        for process in processes(arguments):
            self.nodes[process.name] = self.start(*wrapper, *process.command, environment=process.environment)

    def observer(self, *arguments):
        return Observer(self.start_peer("observer", *arguments, stdout=subprocess.PIPE, text=True))

    def close(self):
        self.closed = True
        for child in self.children:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        self._holder.kill()
        self._holder.wait()


class Observer:
    """Everything that peers/observer.py has heard, by topic."""

    def __init__(self, process):
        self.heard = defaultdict(list)
        threading.Thread(target=self._read, args=(process.stdout,), daemon=True).start()

    def _read(self, lines):
        for line in lines:
            if line.startswith('["') and line.endswith("\n"):
                topic, message = json.loads(line)
                self.heard[topic].append(message)

    def status(self, **wanted):
        """The next status with these values."""
        statuses = self.heard["status"]
        seen = len(statuses)
        return wait_for(lambda: next((s for s in statuses[seen:] if wanted.items() <= s.items()), None), wanted)


@pytest.fixture(scope="session")
def ros():
    pytest.importorskip("rclpy")
    ensure_built()


@pytest.fixture(scope="session")
def new_machine(ros, tmp_path_factory):
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
        pytest.skip("unshare, nsenter and ip are needed to keep ROS off the network")
    return lambda: Machine(tmp_path_factory.mktemp("machine"))


@pytest.fixture
def machine(new_machine):
    with contextlib.closing(new_machine()) as machine:
        yield machine


@pytest.fixture(scope="module")
def kept():
    machines = []
    yield machines
    for machine in machines:
        machine.close()


@pytest.fixture
def shared(kept, new_machine, attempt):
    """`shared(start)` is the module's machine, which `start(machine)` sets up.

    It is built anew after a failure, and after a test that had to spoil it has closed it.
    """

    def share(start):
        if not kept or kept[-1].closed:
            kept.append(new_machine())
            start(kept[-1])
        return kept[-1]

    yield share
    if kept and attempt.failed:
        kept[-1].close()


@pytest.fixture(scope="session")
def wait():
    return wait_for
