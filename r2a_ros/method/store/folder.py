"""Reads and writes model folders, without torch.

A folder holds `model.json` and one safetensors file, named after the model's hash, with the networks and
the demonstrations. The graph is derived from those on loading. Replacing `model.json` is the single step
that switches a folder from one model to the next, so an interrupted write leaves the old one whole.
Writers take turns under a lock, and readers need none.

Every later release must read format 1. What is no part of it, such as the demonstrations' origins and the
earlier versions, is in files of its own.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import safetensors.numpy
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from r2a_ros.arrays import Floats, Indices
from r2a_ros.config import Settings, validate
from r2a_ros.datasets.demonstration import Demonstration, Origin
from r2a_ros.errors import ConfigError, ModelError
from r2a_ros.method.instructions import number_tasks
from r2a_ros.method.store.files import lock_folder, write_atomically
from r2a_ros.method.store.versions import Version, keep_unreadable, keep_version, rebuild_version
from r2a_ros.robot.description import Robot

FORMAT_VERSION = 1
MANIFEST = "model.json"
LOCK_TIMEOUT_S = 30.0
"""How long a writer waits for another: enough for `r2a add`, and too little for a training."""
_OUR_FILES = re.compile(r"model-[0-9a-f]{12}\.safetensors|origins-[0-9a-f]{12}\.json|\.model-\d+\.partial")
_READ_ATTEMPTS = 25
_LEVELS = 65535


class Entry(Settings):
    """One stored demonstration; `task` is its index in the manifest's instructions."""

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
    folder = Path(path).expanduser()
    return _parse_manifest(folder, _manifest_bytes(folder))


def read_model(path: str | Path) -> tuple[Manifest, Model]:
    """The current model in a folder, checked against its hash. Raises ModelError."""
    folder = Path(path).expanduser()
    manifest, version = _read_current(folder)
    return manifest, _decode(folder, manifest, version)


def read_version(path: str | Path, model_hash: str) -> tuple[Manifest, Model]:
    """The model with this hash, whether it is a folder's current one or an earlier one. Raises ModelError."""
    folder = Path(path).expanduser()
    manifest, version = _read_current(folder)
    if manifest.hash != model_hash:
        version = rebuild_version(folder, model_hash, version)
        manifest = _parse_manifest(folder, version.manifest)
        _check_hash(folder, manifest, version, model_hash)
    return manifest, _decode(folder, manifest, version)


def check_destination(path: Path) -> None:
    """Raises ModelError unless `path` can be written and is new, empty but for a model card, or a model."""
    _check_writable(path)
    names = {file.name for file in path.glob("*")}
    ours = {name for name in names if _OUR_FILES.fullmatch(name)}
    others = {name for name in names - ours if name != "README.md" and not name.startswith(".")}
    if others and not (ours and MANIFEST in names):
        raise ModelError(f"{path} holds {min(others)} and is not a model folder. Choose a new or empty folder.")


@contextlib.contextmanager
def lock_model(path: Path, timeout_s: float | None = None) -> Iterator[Callable[[Model], Manifest]]:
    """Keeps other writers out of a folder, and gives the function that writes a model to it. Raises ModelError.

    Read the model inside the block if the new one is made from it, or another writer's change could be lost.
    """
    busy = ModelError(
        f"Another `r2a add`, `r2a remove` or `r2a train` is writing {path}, so nothing was changed. "
        "Run this again when it has finished."
    )
    _check_writable(path)
    with lock_folder(path, LOCK_TIMEOUT_S if timeout_s is None else timeout_s, busy):
        check_destination(path)
        yield functools.partial(_write, path)


def write_model(path: Path, model: Model) -> Manifest:
    """Writes the model to a folder. One that was there becomes an earlier version, and other files are left alone."""
    with lock_model(path) as write:
        return write(model)


def _check_writable(path: Path) -> None:
    existing = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ModelError(f"Cannot write a model to {path}: {existing} is not a writable folder. Choose another.")


def _manifest_bytes(folder: Path) -> bytes:
    file = folder / MANIFEST
    if not file.is_file():
        raise ModelError(f"{folder} is not a model folder: it has no {MANIFEST}. Make one with `r2a train`.")
    try:
        return file.read_bytes()
    except OSError as error:
        raise ModelError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from error


def _parse_manifest(folder: Path, text: bytes) -> Manifest:
    file = folder / MANIFEST
    try:
        content = json.loads(text)
        if (version := content["format_version"]) != FORMAT_VERSION:
            raise ModelError(
                f"{folder} has model format {version}, and this release reads format {FORMAT_VERSION}. "
                "Train it again, or use the release that wrote it."
            )
        return validate(Manifest, content, file)
    except (ValueError, KeyError, TypeError, RecursionError, ConfigError) as error:
        raise ModelError(f"{file} is damaged or is not R2A's. Restore it or train again. {error}") from error


def _read_current(folder: Path) -> tuple[Manifest, Version]:
    """Starts again if a writer removes the tensors between the reading of the manifest and of them."""
    attempts = 0
    while True:
        text = _manifest_bytes(folder)
        manifest, origins = _parse_manifest(folder, text), b""
        try:
            # A writer removes the tensors first, so origins that are missing here were never recorded.
            with contextlib.suppress(FileNotFoundError):
                origins = (folder / _origins_file(manifest.hash)).read_bytes()
            version = Version(text, origins, (folder / _tensor_file(manifest.hash)).read_bytes())
        except OSError as error:
            if (attempts := attempts + 1) < _READ_ATTEMPTS:
                continue
            raise ModelError(f"Cannot read {error.filename}: {error.strerror}. Copy the whole model folder.") from error
        _check_hash(folder, manifest, version, manifest.hash)
        return manifest, version


def _check_hash(folder: Path, manifest: Manifest, version: Version, expected: str) -> None:
    if _hash(manifest, version.tensors) != expected:
        raise ModelError(f"The files in {folder} do not match the model's hash. Restore them or train again.")


def _write(folder: Path, model: Model) -> Manifest:
    manifest, version = _encode(model)
    if (folder / MANIFEST).exists():
        try:
            replaced, earlier = _read_current(folder)
        except ModelError:
            keep_unreadable(folder, [folder / MANIFEST, *_model_files(folder)])
        else:
            if replaced.hash != manifest.hash:
                keep_version(folder, replaced.hash, earlier, version)
    files = {_tensor_file(manifest.hash): version.tensors, _origins_file(manifest.hash): version.origins}
    for name, content in (files | {MANIFEST: version.manifest}).items():
        if content:
            write_atomically(folder / name, content)
    for file in _model_files(folder):
        if file.name not in files:
            file.unlink()
    return manifest


def _model_files(folder: Path) -> list[Path]:
    """Our files beside the manifest, of whichever version, with tensors ahead of origins."""
    return sorted(file for file in folder.iterdir() if _OUR_FILES.fullmatch(file.name))


def _decode(folder: Path, manifest: Manifest, version: Version) -> Model:
    weights = safetensors.numpy.load(version.tensors)
    codes, bounds = weights.pop("frames.codes"), weights.pop("frames.bounds")
    ends = np.cumsum([entry.frames for entry in manifest.demonstrations])
    origins = _decode_origins(folder, manifest, version.origins)
    demonstrations = []
    for entry, end, (low, high), origin in zip(manifest.demonstrations, ends, bounds, origins, strict=True):
        share = codes[end - entry.frames : end] / _LEVELS
        frames = (low * (1 - share) + high * share).astype(np.float32)
        states, actions = np.hsplit(frames, [len(manifest.robot.state)])
        instruction = manifest.instructions[entry.task]
        demonstrations.append(Demonstration(entry.name, instruction, manifest.fps, states, actions, origin=origin))
    return Model(manifest.robot, demonstrations, weights)


def _decode_origins(folder: Path, manifest: Manifest, text: bytes) -> list[Origin | None]:
    if not text:
        return [None] * len(manifest.demonstrations)
    try:
        return [
            None if row is None else Origin(**{key: str(value) for key, value in row.items()})
            for row, _ in zip(json.loads(text), manifest.demonstrations, strict=True)
        ]
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        file = folder / _origins_file(manifest.hash)
        raise ModelError(f"{file} is damaged. Restore it, or delete it to do without the origins.") from error


def _encode_origins(demonstrations: Sequence[Demonstration]) -> bytes:
    """One row for each demonstration, dated now if it is new. Empty if no origin is known."""
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    rows = [demo.origin and asdict(replace(demo.origin, added=demo.origin.added or now)) for demo in demonstrations]
    return f"{json.dumps(rows, indent=1)}\n".encode() if any(rows) else b""


def _encode(model: Model) -> tuple[Manifest, Version]:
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
    text = f"{manifest.model_dump_json(indent=1)}\n".encode()
    return manifest, Version(text, _encode_origins(demonstrations), content)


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


def _origins_file(model_hash: str) -> str:
    return f"origins-{model_hash[:12]}.json"
