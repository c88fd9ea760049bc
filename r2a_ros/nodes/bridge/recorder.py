"""Records the bridge's messages. The command tick only appends to a queue; a thread does the rest."""

import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.serialization import serialize_message

from r2a_ros.errors import ConfigError, DataError
from r2a_ros.nodes.bridge.persistence import ros_home
from r2a_ros.nodes.images import compact
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.recording.fault_recorder import Entry, FaultRecorder
from r2a_ros.recording.versions import typestore
from r2a_ros.recording.writer import BagWriter

CDR_HEADER_BYTES = 4
DRAIN_S = 0.05
COMMIT_S = 1.0
BRAKING_S = 1.0
MAX_STEP_S = 1.0
MAX_QUEUED = 5000
MAX_QUEUED_PICTURES = 60
"""A disk that stalls for longer than these last loses messages, rather than filling the memory."""


class Recorder:
    """Feeds the black box always, and a bag if `folder` is given."""

    def __init__(self, node: StackNode, folder: str, now: Callable[[], float]) -> None:
        self._logger, self._now = node.get_logger(), now
        try:
            self._bag = BagWriter(Path(folder).expanduser()) if folder else None
        except OSError as error:
            raise ConfigError(f"Cannot record to {folder}: {error.strerror}. Choose another folder.") from error
        typestore()  # Built now, so that it cannot compete with the first commands.
        self._fault_recorder = FaultRecorder(ros_home() / "r2a_faults")
        self._queue: deque[tuple[str, Any, int, bool]] = deque(maxlen=MAX_QUEUED)
        self._pictures = threading.Semaphore(MAX_QUEUED_PICTURES)
        self._standing: dict[str, Any] = {}
        self._written: dict[str, Any] = {}
        self._faults: deque[tuple[float, str]] = deque(maxlen=4)
        self._last_s, self._time_ns = 0.0, 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        node.resources.callback(self._close)

    @property
    def recording(self) -> bool:
        """Whether a bag is being written."""
        return self._bag is not None

    def add(self, topic: str, message: Any, has_pictures: bool = False) -> None:
        """Takes a message that will not change again. Recorded time never goes back, nor jumps far."""
        now = self._now()
        step_s = min(max(now - self._last_s, 0), MAX_STEP_S if self._time_ns else now)
        self._time_ns += round(step_s * 1e9)
        self._last_s = now
        room = len(self._queue) < MAX_QUEUED
        if now and room and (not has_pictures or self._pictures.acquire(blocking=False)):
            self._queue.append((topic, message, self._time_ns, has_pictures))

    def stand(self, topic: str, message: Any) -> None:
        """Takes a message that holds until the next on its topic, and that every bag must therefore have."""
        self._standing = self._standing | {topic: message}

    def fault(self, reason: str) -> None:
        """Saves the black box once the arms have braked."""
        self._faults.append((time.monotonic() + BRAKING_S, reason))

    def _close(self) -> None:
        self._closing.set()
        self._thread.join(4.0)

    def _run(self) -> None:
        next_commit, closing = time.monotonic(), False
        while not closing:
            closing = self._closing.wait(DRAIN_S)
            self._drain()
            if self._bag and (closing or time.monotonic() > next_commit):
                next_commit = time.monotonic() + COMMIT_S
                try:
                    self._bag.close() if closing else self._bag.commit()
                except OSError as error:
                    self._bag = None
                    self._logger.error(f"Recording has stopped, and the bag holds the run so far: {error.strerror}.")
            while self._faults and (closing or time.monotonic() > self._faults[0][0]):
                self._save(self._faults.popleft()[1])

    def _drain(self) -> None:
        for _ in range(len(self._queue)):
            topic, message, time_ns, has_pictures = self._queue.popleft()
            if has_pictures:
                self._pictures.release()
                try:
                    message = compact(message)
                except DataError:  # vla_node reports a camera that cannot be decoded.
                    continue
            entry = _entry(topic, message, time_ns)
            self._fault_recorder.add(entry)
            if self._bag:
                for name, standing in self._standing.items():
                    if self._written.get(name) is not standing:
                        self._written[name] = standing
                        self._bag.add(*_entry(name, standing, time_ns))
                self._bag.add(*entry)

    def _save(self, reason: str) -> None:
        try:
            path = self._fault_recorder.save(reason, [_entry(*item, 0) for item in self._standing.items()])
            self._logger.info(f"The 30 s before the fault are in {path}.")
        except OSError as error:
            self._logger.warning(f"The 30 s before the fault could not be saved: {error}")


def _entry(topic: str, message: Any, time_ns: int) -> Entry:
    kind = f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}"
    # Fast DDS returns its whole buffer, whose unused end holds stray memory and fails strict readers.
    size = CDR_HEADER_BYTES + typestore().get_msgdef(kind).getsize_cdr(0, message, typestore())
    return Entry(topic, kind, time_ns, serialize_message(message)[:size])
