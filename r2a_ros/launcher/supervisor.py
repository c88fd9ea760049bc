"""Runs the stack's processes where `ros2 launch` is not installed."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from r2a_ros.errors import RobotError
from r2a_ros.launcher.process import CONFIGURATION_FAILED, FINISHED, STOP_SIGNALS, Process

STOP_TIMEOUT_S = 8.0
_PR_SET_PDEATHSIG = 1


class Supervisor:
    """The running nodes, by name. Nodes that write to a `log` are unattended, so the end of any is an error."""

    def __init__(self, log: IO[str] | None) -> None:
        self._log = log
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def check(self) -> bool:
        """Reports nodes that have ended, and says whether to go on. Raises RobotError if one could not start."""
        for name, child in list(self.running.items()):
            if child.poll() is None:
                continue
            del self.running[name]
            if self._log:
                last = "\n".join(Path(self._log.name).read_text(errors="replace").splitlines()[-5:])
                raise RobotError(f"{name} ended with status {child.returncode}. {self._log.name} ends:\n{last}")
            if child.returncode == CONFIGURATION_FAILED:
                raise RobotError(f"{name} could not start; its message says why.")
            if child.returncode == FINISHED:
                return False
            if not self.running:
                raise RobotError("Every node has ended.")
            print(
                f"r2a: {name} ended with status {child.returncode}. "
                f"To restart it, run the same command with nodes:={name}.",
                file=sys.stderr,
            )
        return True

    def stop(self) -> None:
        """Stops the bridge first, so that it can brake the arms, and then the rest."""
        for names in (self.running.keys() & {"bridge_node"}, self.running.keys()):
            children = [self.running[name] for name in names]
            for child in children:
                child.terminate()
            deadline = time.monotonic() + STOP_TIMEOUT_S
            for child in children:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(deadline - time.monotonic())
                child.kill()
                child.wait()


@contextlib.contextmanager
def supervise(processes: Sequence[Process], log: IO[str] | None = None) -> Iterator[Supervisor]:
    """Starts the nodes, and leaves none behind, however this process ends."""
    prctl = ctypes.CDLL(None).prctl
    supervisor = Supervisor(log)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in STOP_SIGNALS}
    try:
        for process in processes:
            supervisor.running[process.name] = subprocess.Popen(
                process.command,
                env=os.environ | process.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
            )
        yield supervisor
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        supervisor.stop()
        for number, handler in handlers.items():
            signal.signal(number, handler)
