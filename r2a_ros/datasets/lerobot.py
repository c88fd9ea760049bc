"""Reads LeRobot v2.0, v2.1 and v3.0 datasets. Where the metadata and the data files differ, the files win."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.datasets.images import decode, video_frames
from r2a_ros.datasets.lerobot_meta import Metadata
from r2a_ros.datasets.recording import (
    MAX_VALUES,
    BadEpisodeError,
    Camera,
    Recording,
    Skipped,
    attempt,
    check_shape,
)
from r2a_ros.datasets.source import Colours, DataSource


def read_lerobot(root: Path, name: str, source: DataSource) -> Iterator[Recording | Skipped]:
    """The episodes of the dataset whose meta folder is in `root`."""
    meta = Metadata(root, source)
    seen: set[int] = set()
    held = cache(_held)
    for path in sorted((root / "data").rglob("[!.]*.parquet")):
        # A version 2 file is one episode, and its name is more to be trusted than its episode_index column.
        numbered = None if meta.v3 else re.fullmatch(r"episode_(\d+)", path.stem)
        loaded = attempt(f"{name}/{path.stem if numbered else path.relative_to(root)}", _load, path, meta)
        if isinstance(loaded, Skipped):
            seen.update([int(numbered[1])] if numbered else [])
            yield loaded
            continue
        table, episodes = loaded
        for index, rows in ({int(numbered[1]): np.arange(len(table))} if numbered else episodes).items():
            episode = f"{name}/episode_{index:06d}"
            listed = meta.data_file(index) or path
            if index in seen or (listed != path and index in held(listed)):
                yield Skipped(f"{episode} in {path.name}", "it is a stray copy; the episode is in another file")
                continue
            seen.add(index)
            yield attempt(episode, _episode, episode, path, table.take(rows), rows, index, meta, source)
    for index in sorted(meta.episodes.keys() - seen):
        yield Skipped(f"{name}/episode_{index:06d}", "it is listed, but no readable data file holds it")


def _held(path: Path) -> set[int]:
    """The episodes in a data file; none if it is absent or damaged."""
    held = attempt("", lambda: pq.read_table(path, columns=["episode_index"])[0].unique().to_pylist())
    return set() if isinstance(held, Skipped) else set(held)


def _load(path: Path, meta: Metadata) -> tuple[pa.Table, dict[int, Indices]]:
    """A data file without its images, and the rows of each episode in it."""
    needed = {*meta.keys["state"], *meta.keys["action"], "episode_index"}
    with pq.ParquetFile(path) as file:
        if missing := needed - set(file.schema_arrow.names):
            raise BadEpisodeError(f"it has no column {', '.join(sorted(missing))}")
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = (group.column(column) for group in groups for column in range(group.num_columns))
        if sum(chunk.num_values for chunk in chunks if chunk.path_in_schema.startswith((*needed,))) > MAX_VALUES:
            raise BadEpisodeError(f"it is over the limit of {MAX_VALUES:,} values")
        wanted = needed | {"timestamp", "next.success", meta.task_key}
        table = file.read([key for key in file.schema_arrow.names if key in wanted]).combine_chunks()
    indices = table["episode_index"].to_numpy()
    order = np.argsort(indices, kind="stable")
    found, starts = np.unique(indices[order], return_index=True)
    return table, dict(zip(map(int, found), np.split(order, starts[1:]), strict=False))


def _column(table: pa.Table, key: str) -> Floats:
    """A column of numbers or of equally long lists, as (T, D)."""
    if not len(table):
        raise BadEpisodeError("it has no frames")
    values = table[key].combine_chunks()
    if pa.types.is_nested(values.type):
        if len(pc.unique(pc.list_value_length(values))) > 1:
            raise BadEpisodeError(f"the rows of {key} differ in length")
        values = values.flatten()
    check_shape(key, (len(table), len(values) // len(table)))
    return np.asarray(values.to_numpy(zero_copy_only=False), dtype=np.float64).reshape(len(table), -1)


def _episode(
    name: str, path: Path, table: pa.Table, rows: Indices, index: int, meta: Metadata, source: DataSource
) -> Recording:
    states, actions = ([_column(table, key) for key in meta.keys[kind]] for kind in ("state", "action"))
    state_names = meta.names("state", [part.shape[1] for part in states])
    fps, listed, notes = meta.info.fps, meta.episodes.get(index, {}), list(meta.notes)
    if listed.get("length") != len(table):
        notes.append("the list of episodes lacks it or gives another length; the data file is used")

    even = np.arange(len(table)) / fps
    times = _column(table, "timestamp")[:, 0] if "timestamp" in table.column_names else even
    tasks = _column(table, meta.task_key)[:, 0] if meta.task_key in table.column_names else np.array([-1])
    if (tasks != tasks[0]).any():
        notes.append("the task changes during the episode; the first is used")

    cameras: dict[str, Camera] = {}
    for key, feature in meta.info.features.items():
        if feature.dtype == "image" and "depth" not in key:
            cameras[_short(key)] = partial(_inline_images, path, key, rows, source.colours)
        elif feature.dtype == "video" and "depth" not in key:
            if video := meta.video(key, index):
                cameras[_short(key)] = partial(video_frames, video[0], video[1] + times, fps, source.colours)
            else:
                notes.append(f"the video of camera {_short(key)} is absent")
    by_openpi = state_names[:1] == ("right_waist",)
    if by_openpi and not source.colours:
        cameras = dict.fromkeys(cameras, partial(_ask_colours, source))
    aliases = {alias: _short(part.original_key or alias) for alias, part in meta.modality.video.items()}

    return Recording(
        name,
        f"lerobot_{meta.info.codebase_version}",
        np.hstack(states).astype(np.float32),
        np.hstack(actions).astype(np.float32),
        state_names,
        meta.names("action", [part.shape[1] for part in actions]),
        instruction=meta.tasks.get(tasks[0]) or next(iter(listed.get("tasks") or ()), None),
        fps=fps,
        times=None if np.allclose(times - times[0], even, rtol=0, atol=0.05 / fps) else times,
        cameras=cameras,
        aliases={alias: camera for alias, camera in aliases.items() if camera in cameras},
        right_first="it lists the right arm first, as openpi's converter does even over left-first data"
        if by_openpi
        else None,
        failed="next.success" in table.column_names and not _column(table, "next.success").any(),
        notes=notes,
    )


def _ask_colours(source: DataSource, frames: Sequence[int]) -> Iterator[Image]:
    raise source.ask(
        f"{source.path} seems to come from openpi's ALOHA converter, which swaps red and blue in JPEG recordings.",
        "colours: bgr  # if its pictures show red things as blue; otherwise rgb",
    )


def _short(key: str) -> str:
    return re.sub(r"^observation\.(images\.)?", "", key)


def _inline_images(
    path: Path, key: str, rows: Indices, colours: Colours | None, frames: Sequence[int]
) -> Iterator[Image]:
    with pq.ParquetFile(path, buffer_size=1 << 20) as file:
        sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
        starts = np.cumsum([0, *sizes])
        first = int(np.searchsorted(starts, rows[frames[0]], side="right")) - 1
        batches = file.iter_batches(16, range(first, file.num_row_groups), [key])
        start, batch = starts[first], next(batches)
        for row in rows[list(frames)]:
            while row >= start + len(batch):
                start, batch = start + len(batch), next(batches)
            yield decode(batch[0][int(row - start)]["bytes"].as_py(), colours)
