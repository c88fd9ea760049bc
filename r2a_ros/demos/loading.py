"""Turns paths into demonstrations for one robot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from r2a_ros.arrays import Image
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.demos.hdf5 import read_aloha
from r2a_ros.demos.recording import BadEpisodeError, Camera, Skipped
from r2a_ros.errors import DataError
from r2a_ros.robot.description import Robot


@dataclass(frozen=True)
class Corpus:
    """The usable demonstrations, all at one rate, with what was left out and what was assumed."""

    demonstrations: list[Demonstration]
    skipped: list[Skipped]
    notes: list[str]


def _images(cameras: Mapping[str, Camera], frames: Sequence[int]) -> Iterator[dict[str, Image]]:
    for images in zip(*(camera(frames) for camera in cameras.values()), strict=True):
        yield dict(zip(cameras, images, strict=True))


def load_demonstrations(paths: Sequence[Path], robot: Robot, instruction: str | None = None) -> Corpus:
    """Reads every episode under `paths`. `instruction` serves those that store none."""
    corpus = Corpus([], [], [])
    for path in paths:
        for file in [path] if path.is_file() else sorted(path.rglob("*.hdf5")):
            name = str(file.relative_to(path.parent))
            try:
                recording = read_aloha(file)
            except (BadEpisodeError, OSError) as error:
                corpus.skipped.append(Skipped(name, str(error)))
                continue
            text = recording.instruction or instruction
            if not text:
                raise DataError(f"{name} stores no instruction. Give one with --instruction.")
            corpus.demonstrations.append(
                Demonstration(
                    name,
                    text,
                    float(recording.fps or robot.fps),
                    recording.states,
                    np.asarray(recording.actions)[:, : len(robot.action)],
                    partial(_images, recording.cameras) if recording.cameras else None,
                )
            )
    if not corpus.demonstrations:
        raise DataError(f"No usable demonstration in {', '.join(map(str, paths))}.")
    return corpus
