"""Reads the meta folder of a LeRobot dataset, including GR00T's modality file."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from pydantic import ConfigDict, Field

from r2a_ros.config import Settings, validate
from r2a_ros.datasets.recording import MAX_COLUMNS, Skipped, attempt
from r2a_ros.datasets.source import DataSource
from r2a_ros.errors import DataError

MAX_JSON_BYTES = 200_000_000
_VERSIONS = ("v2.0", "v2.1", "v3.0")
_USUAL_KEYS = {"state": ("observation.state", "state"), "action": ("action", "actions")}

Row = dict[str, Any]


class _Foreign(Settings):
    """Another program's file, of which only some keys matter."""

    model_config = ConfigDict(extra="ignore")


class _Feature(_Foreign):
    dtype: str
    names: Any = None


class _Info(_Foreign):
    codebase_version: str
    fps: float = Field(ge=1, le=1000)
    features: dict[str, _Feature]
    total_episodes: Any = None
    chunks_size: int = Field(default=1000, gt=0)
    video_path: str | None = None


class _Part(_Foreign):
    start: int = Field(default=0, ge=0)
    end: int = Field(default=0, le=MAX_COLUMNS)
    original_key: str | None = None


class _Modality(_Foreign):
    state: dict[str, _Part] = Field(default_factory=dict)
    action: dict[str, _Part] = Field(default_factory=dict)
    video: dict[str, _Part] = Field(default_factory=dict)
    annotation: dict[str, _Part] = Field(default_factory=dict)


class Metadata:
    """What a dataset says about itself. Only info.json is needed; `notes` lists the damaged files."""

    def __init__(self, root: Path, source: DataSource) -> None:
        self.root = root
        self.notes: list[str] = []
        meta = root / "meta"
        self.info = validate(_Info, _json(meta / "info.json"), meta / "info.json")
        if (version := self.info.codebase_version) not in _VERSIONS:
            raise DataError(f"{root} is LeRobot {version}. Convert it to one of {', '.join(_VERSIONS)}.")
        self.v3 = version == "v3.0"
        path = meta / "modality.json"
        self.modality = validate(_Modality, _json(path) if path.is_file() else {}, path)
        self.keys = {kind: self._keys(kind, source) for kind in _USUAL_KEYS}
        self.episodes: dict[int, Row] = self._index(
            "episodes/*/*.parquet" if self.v3 else "episodes.jsonl", "episode_index", lambda row: row
        )
        if self.info.total_episodes not in (None, len(self.episodes)):
            self.notes.append(
                f"info.json counts {self.info.total_episodes} episodes, but {len(self.episodes)} are listed"
            )
        self.tasks: dict[int, str] = self._index(
            "tasks.parquet" if self.v3 else "tasks.jsonl",
            "task_index",
            lambda row: row["task" if "task" in row else "__index_level_0__"],
        )
        described = (
            part.original_key or f"annotation.{name}"
            for name, part in self.modality.annotation.items()
            if "task" in name
        )
        self.task_key = next((key for key in described if key in self.info.features), "task_index")

    def names(self, kind: str, widths: Sequence[int]) -> tuple[str, ...]:
        """The column names of the state or action, whose keys have these widths; empty if any is unknown."""
        names = []
        for key, width in zip(self.keys[kind], widths, strict=True):
            own = _flatten(self.info.features[key].names)
            parts = {
                column: name if part.end - part.start == 1 else f"{name}_{column - part.start}"
                for name, part in getattr(self.modality, kind).items()
                if (part.original_key or _USUAL_KEYS[kind][0]) == key
                for column in range(part.start, part.end)
            }
            if parts and (len(set(own)) != width or own[0] == "motor_0"):
                own = [parts.get(column, f"{key}_{column}") for column in range(width)]
            names += own
        return tuple(names) if len(set(names)) == len(names) == sum(widths) else ()

    def data_file(self, episode: int) -> Path | None:
        """Where version 3's list of episodes says that one is."""
        chunk, file = (self.episodes.get(episode, {}).get(f"data/{key}_index") for key in ("chunk", "file"))
        return None if None in (chunk, file) else self.root / f"data/chunk-{chunk:03}/file-{file:03}.parquet"

    def video(self, key: str, episode: int) -> tuple[Path, float] | None:
        """The file that holds an episode's video and the second at which it starts, if it is there."""
        row = self.episodes.get(episode, {})
        fields = {"episode_index": episode, "episode_chunk": episode // self.info.chunks_size}
        if self.v3:
            fields = {name: row.get(f"videos/{key}/{name}", -1) for name in ("chunk_index", "file_index")}
        path = self.root / (self.info.video_path or "").format(video_key=key, **fields)
        return (path, row.get(f"videos/{key}/from_timestamp", 0.0)) if path.is_file() else None

    def _keys(self, kind: str, source: DataSource) -> tuple[str, ...]:
        features, usual = self.info.features, _USUAL_KEYS[kind]
        parts = getattr(self.modality, kind).values()
        keys = (
            getattr(source, kind).keys
            or tuple(dict.fromkeys(part.original_key or usual[0] for part in parts))
            or tuple(key for key in usual if key in features)[:1]
        )
        if not keys or not set(keys) <= set(features):
            numeric = ", ".join(key for key, feature in features.items() if feature.dtype.startswith("float"))
            problem = f"{self.root} has no feature {' or '.join(keys or usual)}; the {kind} may be in {numeric}."
            raise source.ask(problem, f"{kind}: {{keys: [FEATURE, ...]}}")
        return keys

    def _index(self, pattern: str, key: str, value: Callable[[Row], Any]) -> dict[int, Any]:
        index: dict[int, Any] = {}
        for path in sorted((self.root / "meta").glob(pattern)):
            name = str(path.relative_to(self.root))
            read = attempt(name, lambda path: {int(row[key]): value(row) for row in _rows(path)}, path)
            if isinstance(read, Skipped):
                self.notes.append(f"{name} is ignored: {read.reason}")
            else:
                index |= read
        return index


def _bytes(path: Path) -> bytes:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise DataError(f"{path} is over the limit of {MAX_JSON_BYTES:,} bytes. Split the dataset.")
    return path.read_bytes()


def _json(path: Path) -> Any:
    try:
        return json.loads(_bytes(path))
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path} is not JSON; correct it or copy it again: {error}") from error


def _rows(path: Path) -> list[Row]:
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in _bytes(path).splitlines() if line.strip()]
    with pq.ParquetFile(path) as file:
        return file.read([key for key in file.schema_arrow.names if not key.startswith("stats/")]).to_pylist()


def _flatten(names: Any) -> list[str]:
    """Names given as a list, nested lists, lists by group, or a map from name to index."""
    if isinstance(names, dict):
        by_index = all(isinstance(index, int) for index in names.values())
        names = sorted(names, key=names.__getitem__) if by_index else list(names.values())
    if isinstance(names, list):
        return [name for item in names for name in _flatten(item)]
    return [] if names is None else [str(names)]
