"""Finds the demonstrations under a path, and reads them as they are stored."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from r2a_ros.datasets.hdf5 import read_hdf5
from r2a_ros.datasets.lerobot import read_lerobot
from r2a_ros.datasets.recording import MAX_VALUES, Recording, Skipped
from r2a_ros.datasets.rosbag import read_bag
from r2a_ros.datasets.source import DataSource
from r2a_ros.errors import DataError

Reader = Callable[[Path, str, DataSource], Iterator[Recording | Skipped]]
"""Yields the episodes at a path, with names that start with the given label."""


def _is_hdf5(path: Path) -> bool:
    return not path.is_dir() and path.suffix.lower() in (".hdf5", ".h5")


def _is_lerobot(path: Path) -> bool:
    return (path / "meta" / "info.json").is_file()


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any([*path.glob("*.db3*"), *path.glob("*.mcap*")])
    return path.suffix.lower() in (".db3", ".mcap")


FORMATS: list[tuple[Callable[[Path], bool], Reader]] = [
    (_is_hdf5, read_hdf5),
    (_is_lerobot, read_lerobot),
    (_is_bag, read_bag),
]
"""How to recognise a file or folder of each format, and its reader."""


@dataclass(frozen=True)
class Dataset:
    """The readable episodes of one source, and the others."""

    source: DataSource
    recordings: list[Recording]
    skipped: list[Skipped]


def read_dataset(source: DataSource, label: str) -> Dataset:
    """Reads states and actions, but no images. Every episode's name starts with `label`."""
    dataset = Dataset(source, [], [])
    values, unused = 0, set(source.exclude)
    for path, read in _find(source.path, set()):
        for episode in read(path, str(PurePosixPath(label, path.relative_to(source.path))), source):
            if matches := {each for each in source.exclude if PurePosixPath(episode.name).match(each or "/")}:
                unused -= matches
                dataset.skipped.append(Skipped(episode.name, "the source file excludes it"))
            elif isinstance(episode, Skipped):
                dataset.skipped.append(episode)
            else:
                dataset.recordings.append(_as_stated(episode, source))
                values += episode.states.size + (0 if episode.actions is None else episode.actions.size)
            if values > MAX_VALUES:
                raise DataError(f"{source.path} is over the limit of {MAX_VALUES:,} values. Give a part of it.")
    if not dataset.recordings:
        raise nothing_usable(source, dataset.skipped)
    if unused:
        raise DataError(
            f"No episode matches {sorted(unused)} under `exclude`. "
            f"Give the end of a name such as {dataset.recordings[0].name}."
        )
    return dataset


def nothing_usable(source: DataSource, skipped: list[Skipped]) -> DataError:
    """The error for a source that gives no episode, with the first few reasons."""
    if not skipped:
        return DataError(
            f"Found no demonstrations in {source.path}. Give ALOHA, LIBERO or RoboTwin HDF5 files, "
            "a LeRobot dataset (the folder that holds meta/info.json and data/), or ROS 2 bags."
        )
    lines = [f"  {each.name}: {each.reason}" for each in skipped[:5]]
    lines += [f"  and {len(skipped) - 5} more"] if len(skipped) > 5 else []
    return DataError("\n".join([f"No episode in {source.path} can be used. Mend or replace these:", *lines]))


def tally(notes: Iterable[str], episodes: int) -> list[str]:
    """Each note once, saying how many of the `episodes` it concerns unless it is all."""
    return [
        note if count == episodes else f"{note} ({count} of {episodes} episodes)"
        for note, count in Counter(notes).items()
    ]


def _as_stated(recording: Recording, source: DataSource) -> Recording:
    instruction = " ".join(str(source.instruction or recording.instruction or "").rstrip("\0").split())
    recording = replace(recording, instruction=instruction or None)
    # A bag's clock is real; any other file's times were made from the rate that is being corrected.
    if source.fps and recording.format != "rosbag2":
        return replace(recording, fps=source.fps, times=None)
    return recording


def _find(path: Path, seen: set[Path]) -> Iterator[tuple[Path, Reader]]:
    """Datasets and episode files in counting order, passing over hidden and unrelated files."""
    if read := next((read for recognises, read in FORMATS if recognises(path)), None):
        yield path, read
    elif path.is_dir() and path.resolve() not in seen:
        seen.add(path.resolve())
        children = (child for child in path.iterdir() if not child.name.startswith("."))
        for child in sorted(children, key=lambda child: re.sub(r"\d+", lambda n: n[0].zfill(20), child.name)):
            yield from _find(child, seen)
