"""Reads the HDF5 layouts of ALOHA, LIBERO and RoboTwin."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.datasets.images import MAX_IMAGE_BYTES, decode, to_rgb
from r2a_ros.datasets.recording import BadEpisodeError, Camera, Recording, Skipped, attempt, check_shape
from r2a_ros.datasets.source import Colours, DataSource

_LIBERO_FPS = 20
_MAX_LIBERO_FRAMES = 10_000_000
_ROBOTWIN_PARTS = [f"{side}_{part}_joint_states" for side in ("left", "right") for part in ("arm", "ee")]
_ROBOTWIN_RATE = "additional_info/frequency"
_RGB_MARKER = b"XPL-RGB1"
"""The JPEG comment by which newer RoboTwin recorders say that the colours are not swapped."""


def read_hdf5(path: Path, name: str, source: DataSource) -> Iterator[Recording | Skipped]:
    """The episodes of one file, whichever layout it has."""
    episodes = attempt(name, _episodes, path, name, source)
    yield from [episodes] if isinstance(episodes, Skipped) else episodes


def _episodes(path: Path, name: str, source: DataSource) -> list[Recording | Skipped]:
    with h5py.File(path, locking=False) as file:
        if not isinstance(data := file.get("data"), h5py.Group):
            robotwin = "joint_action" in file or f"state/{_ROBOTWIN_PARTS[0]}" in file
            return [(_robotwin if robotwin else _aloha)(file, name, source)]
        keys = sorted(data, key=lambda key: (len(key), key))
        if not keys or sum(len(data.get(f"{key}/actions", ())) for key in keys) > _MAX_LIBERO_FRAMES:
            raise BadEpisodeError(f"it is empty, or over the limit of {_MAX_LIBERO_FRAMES:,} frames in a file")
        return [attempt(f"{name}/{key}", _libero, data, key, f"{name}/{key}", source) for key in keys]


def _aloha(file: h5py.File, name: str, source: DataSource) -> Recording:
    states = _table(file, source.state.keys or ["observations/qpos"])
    images = dict(file.get("observations/images", {}))
    # ALOHA's recorders set `compress`, and give RGB frames to an encoder that expects BGR.
    cameras, notes = _cameras(images, len(states), source, "bgr" if file.attrs.get("compress") else None)
    if "base_action" in file:
        notes.append("base velocities are stored; R2A neither learns nor corrects them")
    recorder_2 = "camera_wrist_left" in images or (states.shape[1] == 14 and (states[:, [6, 13]] > 30).all())
    return Recording(
        name,
        "aloha_hdf5",
        states,
        _table(file, source.action.keys or ["action"]),
        instruction=_text(file.attrs.get("instruction")),
        fps=float(file.attrs["fps"]) if "fps" in file.attrs else None,
        cameras=cameras,
        right_first="it looks like the work of ALOHA 2.0's recorder, which puts the right arm first"
        if recorder_2
        else None,
        failed=not file.attrs.get("success", True),
        notes=notes,
    )


def _libero(data: h5py.Group, key: str, name: str, source: DataSource) -> Recording:
    demo = data[key]
    states = _table(demo, source.state.keys or ["obs/ee_states", "obs/gripper_states"])
    images = {key: dataset for key, dataset in demo.get("obs", {}).items() if key.endswith("_rgb")}
    cameras, notes = _cameras(images, len(states), source, None)
    instruction = json.loads(data.attrs.get("problem_info", "{}")).get("language_instruction", "")
    return Recording(
        name,
        "libero_hdf5",
        states,
        _table(demo, source.action.keys or ["actions"]),
        instruction="".join(instruction).strip('"'),
        fps=_LIBERO_FPS,
        cameras={name: partial(_upright, camera) for name, camera in cameras.items()},
        # LIBERO stores the observation that a step returned. Sets replayed by OpenVLA's script lack this
        # attribute, and store the observation before the step.
        observed_after="problem_info" in data.attrs,
        failed="rewards" in demo and not _table(demo, ["rewards"]).any(),
        notes=notes,
    )


def _upright(camera: Camera, frames: Sequence[int]) -> Iterator[Image]:
    """LIBERO's pictures turned by half a turn, as its policies' clients send them."""
    return (np.ascontiguousarray(image[::-1, ::-1]) for image in camera(frames))


def _robotwin(file: h5py.File, name: str, source: DataSource) -> Recording:
    if "joint_action" in file:
        # These are drive targets, so each frame's action is the next frame's state.
        states, actions = _table(file, source.state.keys or ["joint_action/vector"]), None
        images = {key: group["rgb"] for key, group in file.get("observation", {}).items() if "rgb" in group}
        path = Path(file.filename)
        beside = path.parent.parent / "instructions" / f"{path.stem}.json"
        instructions = json.loads(beside.read_bytes())["seen"] if beside.is_file() else []
    else:
        states = _table(file, source.state.keys or [f"state/{part}" for part in _ROBOTWIN_PARTS])
        actions = _table(file, source.action.keys or [f"action/{part}" for part in _ROBOTWIN_PARTS])
        images = {key: group["colors"] for key, group in file.get("vision", {}).items() if "colors" in group}
        if "instructions" not in file:
            instructions = [file["instruction"][()]] if "instruction" in file else []
        else:
            stored = file["instructions"]
            instructions = stored[:1] if stored.ndim else json.loads(stored[()])
    cameras, notes = _cameras(images, len(states), source, "bgr")
    return Recording(
        name,
        "robotwin_hdf5",
        states,
        actions,
        instruction=_text(next(iter(instructions), None)),
        fps=float(file[_ROBOTWIN_RATE][()]) if _ROBOTWIN_RATE in file else None,
        cameras=cameras,
        notes=notes,
    )


def _text(value: Any) -> str | None:
    if value is None:
        return None
    value = np.asarray(value).item()
    return value.decode() if isinstance(value, bytes) else str(value)


def _table(group: h5py.Group, keys: Sequence[str]) -> Floats:
    """The datasets side by side."""
    for key in keys:
        if not isinstance(dataset := group.get(key), h5py.Dataset):
            raise BadEpisodeError(f"it has no dataset {key}")
        check_shape(key, (len(dataset), 1) if dataset.ndim == 1 else dataset.shape)
    return np.column_stack([np.asarray(group[key], dtype=np.float32) for key in keys])


def _cameras(
    datasets: dict[str, h5py.Dataset], frames: int, source: DataSource, jpeg_colours: Colours | None
) -> tuple[dict[str, Camera], list[str]]:
    """The cameras that have a picture for each frame, and a note on each of the others."""
    cameras: dict[str, Camera] = {}
    notes = []
    for name, dataset in datasets.items():
        raw = dataset.ndim == 4 and dataset.shape[3] == 3 and dataset.dtype == np.uint8
        if not (raw or dataset.ndim in (1, 2)) or len(dataset) != frames:
            notes.append(f"camera {name} is left out: it lacks one colour picture for each frame")
        elif dataset.nbytes > MAX_IMAGE_BYTES * frames:
            notes.append(f"camera {name} is left out: a picture is over the limit of {MAX_IMAGE_BYTES:,} bytes")
        else:
            cameras[str(name)] = partial(_images, dataset.file.filename, dataset.name, source, jpeg_colours)
    return cameras, notes


def _images(
    path: str, key: str, source: DataSource, jpeg_colours: Colours | None, frames: Sequence[int]
) -> Iterator[Image]:
    with h5py.File(path, locking=False) as file:
        dataset = file[key]
        for frame in frames:
            if dataset.ndim == 4:
                yield to_rgb(dataset[frame], source.colours)
                continue
            data = bytes(dataset[frame])
            colours = source.colours or ("rgb" if _RGB_MARKER in data[:64] else jpeg_colours)
            if not colours:
                raise source.ask(
                    f"The JPEG images in {path} are from an unknown recorder: red and blue may be swapped.",
                    "colours: rgb  # or bgr, if RGB frames went straight into cv2.imencode, as in ALOHA",
                )
            yield decode(data, colours)
