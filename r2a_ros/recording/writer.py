"""Writes a rosbag2 MCAP bag that is whole after every `commit`, so that a crash or a full disk loses little."""

import contextlib
import io
import os
from collections import Counter
from pathlib import Path

import yaml
from mcap.data_stream import RecordBuilder
from mcap.records import DataEnd, Footer
from mcap.writer import MCAP0_MAGIC, Writer

from r2a_ros.errors import ConfigError
from r2a_ros.recording.versions import typestore

FILE = "run_0.mcap"


def _ending() -> bytes:
    """The end of an MCAP file that has no index."""
    builder = RecordBuilder()
    DataEnd(0).write(builder)
    Footer(summary_start=0, summary_offset_start=0, summary_crc=0).write(builder)
    return bytes(builder.end() + MCAP0_MAGIC)


def check_bag_folder(folder: Path) -> None:
    """Raises ConfigError unless the folder is new or empty."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} already exists, and a bag is never overwritten. Record to a new folder.")


class _Pending(io.BytesIO):
    """What has not reached the disk. It tells the position in the whole file, for the index."""

    written = 0

    def tell(self) -> int:
        return self.written + super().tell()


class BagWriter:
    """Each commit appends and ends the file; the next writes over that ending. `close` adds the index."""

    def __init__(self, folder: Path) -> None:
        check_bag_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._file = (folder / FILE).open("xb", buffering=0)
        self._pending = _Pending()
        self._writer = Writer(self._pending)
        self._writer.start(profile="ros2", library="r2a_ros")
        self._channels: dict[str, tuple[int, str]] = {}
        self._counts: Counter[str] = Counter()
        self._first_ns: int | None = None
        self._last_ns = 0
        self._store = typestore()

    def add(self, topic: str, kind: str, time_ns: int, data: bytes) -> None:
        """Takes one serialized message of a type such as sensor_msgs/msg/Image. Times must not fall."""
        if topic not in self._channels:
            definition, _ = self._store.generate_msgdef(kind, ros_version=2)
            schema = self._writer.register_schema(kind, "ros2msg", definition.encode())
            channel = self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
            self._channels[topic] = channel, kind
        self._writer.add_message(self._channels[topic][0], time_ns, data, time_ns)
        self._counts[topic] += 1
        self._first_ns, self._last_ns = time_ns if self._first_ns is None else self._first_ns, time_ns

    def commit(self) -> None:
        """Writes what has been added. After an OSError the bag is closed, and holds all earlier commits."""
        self._writer.flush()
        self._write(_ending())

    def close(self) -> None:
        """Writes the rest, and the index."""
        if not self._file.closed:
            self._writer.finish()
            self._write(b"")
            self._file.close()

    def _write(self, ending: bytes) -> None:
        pending, file = self._pending, self._file
        content = pending.getvalue() + ending
        try:
            done = 0
            while done < len(content):
                done += os.pwrite(file.fileno(), content[done:], pending.written + done)
            self._write_metadata()
        except OSError:
            with file, contextlib.suppress(OSError):  # The old ending's space is still ours.
                file.truncate(pending.written + os.pwrite(file.fileno(), _ending(), pending.written))
            raise
        pending.written += len(content) - len(ending)
        pending.seek(0)
        pending.truncate()

    def _write_metadata(self) -> None:
        """Version 5 is the newest that Humble reads."""
        first_ns = self._first_ns or 0

        def span() -> dict[str, object]:
            return {
                "starting_time": {"nanoseconds_since_epoch": first_ns},
                "duration": {"nanoseconds": self._last_ns - first_ns},
                "message_count": self._counts.total(),
            }

        fixed = {"serialization_format": "cdr", "offered_qos_profiles": ""}
        information = {
            "version": 5,
            "storage_identifier": "mcap",
            **span(),
            "topics_with_message_count": [
                {
                    "topic_metadata": {"name": topic, "type": kind, **fixed},
                    "message_count": self._counts[topic],
                }
                for topic, (_, kind) in self._channels.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [FILE],
            "files": [{"path": FILE, **span()}],
        }
        partial = self._folder / ".metadata.partial"
        partial.write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}, sort_keys=False))
        partial.replace(self._folder / "metadata.yaml")
