"""Keeps the last half minute of messages in memory, and saves them as a bag after a fault."""

import datetime
import re
import shutil
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from r2a_ros.recording.writer import BagWriter

SPAN_S = 31.0
"""Thirty seconds before a fault, and the second after it in which the arms brake."""
MAX_BYTES = 64_000_000
MAX_BAGS = 10
_OUR_BAGS = re.compile(r"fault_\d{8}T\d{6}\.\d{6}Z_[a-z_]+")


class Entry(NamedTuple):
    """One serialized message."""

    topic: str
    kind: str
    time_ns: int
    data: bytes


class FaultRecorder:
    """Memory is bounded by MAX_BYTES, and the disk by MAX_BAGS times that."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._entries: deque[Entry] = deque()
        self._bytes = 0

    def add(self, entry: Entry) -> None:
        """Takes a message, and forgets the oldest."""
        entries = self._entries
        entries.append(entry)
        self._bytes += len(entry.data)
        while self._bytes > MAX_BYTES or (entries and entry.time_ns - entries[0].time_ns > SPAN_S * 1e9):
            self._bytes -= len(entries.popleft().data)

    def save(self, reason: str, standing: Iterable[Entry]) -> Path:
        """Writes a new bag that opens with the `standing` messages, and removes the oldest past MAX_BAGS."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # The images may show people.
        path = self._folder / f"fault_{datetime.datetime.now(datetime.timezone.utc):%Y%m%dT%H%M%S.%fZ}_{reason}"
        for old in sorted(bag for bag in self._folder.iterdir() if _OUR_BAGS.fullmatch(bag.name))[: 1 - MAX_BAGS]:
            shutil.rmtree(old)
        writer = BagWriter(path)
        for entry in standing:
            writer.add(*entry._replace(time_ns=self._entries[0].time_ns))
        for entry in self._entries:
            writer.add(*entry)
        writer.close()
        return path
