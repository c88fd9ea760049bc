"""Opens ROS 2 bags without ROS, and reads what the bridge records in them."""

import contextlib
import json
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import Reader

from r2a_ros import topic_names
from r2a_ros.config import validate
from r2a_ros.errors import DataError
from r2a_ros.messages import Source
from r2a_ros.recording.configuration import FORMAT_VERSION, Configuration, StageReport
from r2a_ros.recording.versions import migrate, stage_reports, typestore
from r2a_ros.robot.rig import Rig


class DamagedBagError(DataError):
    """A bag cannot be parsed. The parser's own error is its cause."""


class Bag:
    """A bag's folder or one of its files. `types` and `counts` describe each topic that has messages."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not (self.path.is_file() or (self.path / "metadata.yaml").is_file()):
            raise DataError(f"{path} is not a bag. Give the folder that holds its metadata.yaml.")
        with self._reporting_damage(), AnyReader([self.path], default_typestore=typestore()) as reader:
            self._store = reader.typestore  # Parsing the bag's definitions is the slow part of opening it.
            self.types = {each.topic: each.msgtype for each in reader.connections if each.msgcount}
            self.counts = {topic: each.msgcount for topic, each in reader.topics.items() if each.msgcount}
        self._version = FORMAT_VERSION
        if topic_names.CONFIGURATION in self.types:
            text = next(self.read([topic_names.CONFIGURATION]))[2].data
            with self._reporting_damage():
                self._configuration = json.loads(text)
                self._version = int(self._configuration["format_version"])

    def read(self, topics: Iterable[str], start_s: float = 0) -> Iterator[tuple[str, float, Any]]:
        """Each message's topic, the time when it was recorded, and the message, in order of that time.

        Every call has a file handle of its own, so several may be under way at once.
        """
        wanted = set(topics)
        with self._reporting_damage(), Reader(self.path) as reader:
            if connections := [each for each in reader.connections if each.topic in wanted]:
                for connection, time_ns, data in reader.messages(connections, max(int(start_s * 1e9), 0)):
                    yield connection.topic, time_ns * 1e-9, self._deserialize(data, connection.msgtype)

    def _deserialize(self, data: bytes, kind: str) -> Any:
        if self._version < FORMAT_VERSION and kind.startswith("r2a_msgs/msg/"):
            return migrate(typestore(self._version).deserialize_cdr(data, kind), self._version)
        return self._store.deserialize_cdr(data, kind)

    def require(self, *topics: str) -> None:
        """Raises DataError unless the bag has these topics."""
        if missing := [topic for topic in topics if topic not in self.types]:
            raise DataError(
                f"{self.path} has no messages on {', '.join(missing)}. Record a task with record:=DIR or "
                "`ros2 bag record -a`, or play joint states and cameras alone with replay.launch.py."
            )

    def configuration(self) -> Configuration:
        """What the recorded run was made with. Raises DataError if the bag is not of a run."""
        self.require(topic_names.CONFIGURATION, topic_names.CONTROL)
        content = self._configuration
        if self._version > FORMAT_VERSION:
            raise DataError(
                f"{self.path} was recorded by R2A {content.get('version')}. Use that release or a later one."
            )
        return validate(Configuration, content, f"the configuration in {self.path}")

    def report(self, source: Source, time_s: float = -math.inf) -> StageReport:
        """What a stage ran with at a time of the bag, or at first. A node may have been restarted in between.

        Where another program stood in for the stage, it is taken to have had the bridge's model and no settings.
        """
        if not (reports := self._reports[source]):
            configuration = self.configuration()
            return StageReport(model_hash=configuration.model_hash * (configuration.parameters["mode"] != "off"))
        return next((report for since_s, report in reversed(reports) if since_s <= time_s), reports[0][1])

    @cached_property
    def _reports(self) -> dict[Source, list[tuple[float, StageReport]]]:
        if self._version == 1:
            return {source: [(0.0, report)] for source, report in stage_reports(self.configuration()).items()}
        sources = {topic: source for source, topic in topic_names.REPORTS.items()}
        reports: dict[Source, list[tuple[float, StageReport]]] = {source: [] for source in Source}
        for topic, time_s, message in self.read(sources):
            with self._reporting_damage():
                reports[sources[topic]].append((time_s, StageReport.model_validate_json(message.data)))
        return reports

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The parsers underneath have no common error for a damaged file.
            raise DamagedBagError(
                f"{self.path} is truncated or damaged ({error}). Copy it again, or mend it with `mcap recover` "
                "and `ros2 bag reindex`."
            ) from error


def camera_topics(bag: Bag, rig: Rig) -> dict[str, str]:
    """The topic that holds each of the rig's cameras. The bridge records a raw camera under /compressed."""
    choices = {name: (camera.topic, f"{camera.topic}/compressed") for name, camera in rig.cameras.items()}
    return {name: topic for name, topics in choices.items() for topic in topics if topic in bag.types}
