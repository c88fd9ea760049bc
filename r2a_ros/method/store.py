"""Reads and writes model folders, without torch.

A folder holds `model.json` and one safetensors file, named after the model's hash, with the networks and
the demonstrations. The graph is derived from those on loading. Replacing `model.json` is the single step
that switches a folder from one model to the next, so an interrupted write leaves the old one whole.
"""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from r2a_ros.arrays import Floats, Indices
from r2a_ros.config import Settings, validate
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.errors import ConfigError, ModelError
from r2a_ros.method.instructions import number_tasks
from r2a_ros.robot.description import Robot

FORMAT_VERSION = 1
MANIFEST = "model.json"
_OUR_FILES = re.compile(r"model-[0-9a-f]{12}\.safetensors|\.model-\d+\.partial")
_LEVELS = 65535


class Entry(Settings):
    """One stored demonstration; `task` is its place in the manifest's instructions."""

    name: str
    task: NonNegativeInt
    frames: PositiveInt


class Manifest(Settings):
    """What a model was made from. The ranges are per state column, over all frames and over first frames."""

    format_version: int
    hash: str = Field(pattern=r"^[0-9a-f]{64}$")
    robot: Robot
    fps: PositiveFloat
    instructions: tuple[str, ...]
    state_min: tuple[float, ...]
    state_max: tuple[float, ...]
    start_min: tuple[float, ...]
    start_max: tuple[float, ...]
    demonstrations: tuple[Entry, ...]

    def require_robot(self, robot: Robot) -> None:
        """Raises ModelError unless `robot` has the columns and arms that the model was trained with."""
        for key, trained in _conventions(self.robot).items():
            if (given := _conventions(robot)[key]) != trained:
                raise ModelError(
                    f"The model was trained for {self.robot.name} with {key} {trained}, but {robot.name} has "
                    f"{given}. Use that robot description, or train a model for this one."
                )


@dataclass(frozen=True)
class Model:
    """Everything in a model folder: demonstrations at one rate, and the fitted arrays by name."""

    robot: Robot
    demonstrations: Sequence[Demonstration]
    weights: dict[str, Floats]

    def part(self, name: str) -> dict[str, Floats]:
        """The weights under `name.`, without that prefix."""
        prefix = f"{name}."
        return {key[len(prefix) :]: value for key, value in self.weights.items() if key.startswith(prefix)}


def read_manifest(path: str | Path) -> Manifest:
    """The description of the model in a folder. Raises ModelError."""
    file = Path(path).expanduser() / MANIFEST
    if not file.is_file():
        raise ModelError(f"{path} is not a model folder: it has no {MANIFEST}. Make one with `r2a train`.")
    try:
        content = json.loads(file.read_bytes())
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(
                f"{path} has model format {version}, and this release reads format {FORMAT_VERSION}. "
                "Train it again, or use the release that wrote it."
            )
        return validate(Manifest, content, file)
    except (OSError, ValueError, KeyError, TypeError, ConfigError) as error:
        raise ModelError(f"{file} is damaged or is not R2A's. Restore it or train again. {error}") from error


def read_model(path: str | Path) -> tuple[Manifest, Model]:
    """The model in a folder, checked against its hash. Raises ModelError."""
    manifest = read_manifest(path)
    file = Path(path).expanduser() / _tensor_file(manifest.hash)
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}. Copy the whole model folder.") from error
    if _hash(manifest, content) != manifest.hash:
        raise ModelError(f"The files in {path} do not match the model's hash. Restore them or train again.")
    weights = safetensors.numpy.load(content)
    codes, bounds = weights.pop("frames.codes"), weights.pop("frames.bounds")
    ends = np.cumsum([entry.frames for entry in manifest.demonstrations])
    demonstrations = []
    for entry, end, (low, high) in zip(manifest.demonstrations, ends, bounds, strict=True):
        share = codes[end - entry.frames : end] / _LEVELS
        frames = (low * (1 - share) + high * share).astype(np.float32)
        states, actions = np.hsplit(frames, [len(manifest.robot.state)])
        instruction = manifest.instructions[entry.task]
        demonstrations.append(Demonstration(entry.name, instruction, manifest.fps, states, actions))
    return manifest, Model(manifest.robot, demonstrations, weights)


def check_destination(path: Path) -> None:
    """Raises ModelError unless `path` can be written and is new, empty but for a model card, or a model."""
    existing = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ModelError(f"Cannot write a model to {path}: {existing} is not a writable folder. Choose another.")
    names = {file.name for file in path.glob("*")}
    ours = {name for name in names if _OUR_FILES.fullmatch(name)}
    others = {name for name in names - ours if name != "README.md" and not name.startswith(".")}
    if others and not (ours and MANIFEST in names):
        raise ModelError(f"{path} holds {min(others)} and is not a model folder. Choose a new or empty folder.")


def write_model(path: Path, model: Model) -> Manifest:
    """Writes or replaces the model in a folder, and leaves any other file there alone."""
    check_destination(path)
    demonstrations = model.demonstrations
    codes, bounds = zip(*map(_quantize, demonstrations), strict=True)
    frames = {"frames.codes": np.concatenate(codes), "frames.bounds": np.stack(bounds)}
    # safetensors writes an array's memory as it lies, so each must be in row order.
    content = safetensors.numpy.save({k: np.array(v, order="C") for k, v in (model.weights | frames).items()})
    instructions, tasks = number_tasks([demo.instruction for demo in demonstrations])
    states = np.concatenate([demo.states for demo in demonstrations])
    starts = np.stack([demo.states[0] for demo in demonstrations])
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        hash="0" * 64,
        robot=model.robot,
        fps=demonstrations[0].fps,
        instructions=instructions,
        state_min=states.min(0).tolist(),
        state_max=states.max(0).tolist(),
        start_min=starts.min(0).tolist(),
        start_max=starts.max(0).tolist(),
        demonstrations=tuple(
            Entry(name=demo.name, task=task, frames=len(demo.states))
            for demo, task in zip(demonstrations, tasks.tolist(), strict=True)
        ),
    )
    manifest = manifest.model_copy(update={"hash": _hash(manifest, content)})
    path.mkdir(parents=True, exist_ok=True)
    write_atomically(path / _tensor_file(manifest.hash), content)
    write_atomically(path / MANIFEST, f"{manifest.model_dump_json(indent=1)}\n".encode())
    for file in path.iterdir():
        if _OUR_FILES.fullmatch(file.name) and file.name != _tensor_file(manifest.hash):
            file.unlink()
    return manifest


def write_atomically(file: Path, content: bytes) -> None:
    """Gives `file` all of `content`, or leaves it as it was."""
    partial = file.with_name(f".model-{os.getpid()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def _quantize(demonstration: Demonstration) -> tuple[Indices, Floats]:
    """16-bit codes for states and actions side by side, and each column's least and greatest value."""
    frames = np.hstack([demonstration.states, demonstration.actions]).astype(np.float32)
    bounds = np.stack([frames.min(0), frames.max(0)])
    low, high = bounds.astype(np.float64)
    return np.rint((frames - low) / np.where(high > low, high - low, 1) * _LEVELS).astype(np.uint16), bounds


def _conventions(robot: Robot) -> dict[str, object]:
    return {
        "state columns": robot.state,
        "action columns": robot.action,
        "arms": [(arm.joints, arm.grippers) for arm in robot.arms],
        "action space": robot.action_space,
    }


def _hash(manifest: Manifest, tensors: bytes) -> str:
    """Ties the networks and frames to everything that gives them their meaning."""
    entries = [(entry.task, entry.frames) for entry in manifest.demonstrations]
    meaning = json.dumps([_conventions(manifest.robot), manifest.fps, manifest.instructions, entries])
    return hashlib.sha256(meaning.encode() + tensors).hexdigest()


def _tensor_file(model_hash: str) -> str:
    return f"model-{model_hash[:12]}.safetensors"
