"""Reads ALOHA HDF5 files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import h5py
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.demos.recording import BadEpisodeError, Recording, check_shape
from r2a_ros.errors import DataError


def _table(group: h5py.Group, key: str) -> Floats:
    if key not in group:
        raise BadEpisodeError(f"it has no {key}")
    check_shape(key, group[key].shape)
    return np.asarray(group[key], dtype=np.float32)


def _images(path: Path, key: str, frames: Sequence[int]) -> Iterator[Image]:
    with h5py.File(path) as file:
        for frame in frames:
            image = file[key][frame]
            if image.ndim == 1:
                image = cv2.imdecode(image, cv2.IMREAD_COLOR)
            if image is None:
                raise DataError(f"Frame {frame} of {key} in {path} is damaged. Remove the episode.")
            yield image


def read_aloha(path: Path) -> Recording:
    """One episode file."""
    with h5py.File(path) as file:
        images = file.get("observations/images", {})
        return Recording(
            _table(file, "observations/qpos"),
            _table(file, "action"),
            file.attrs.get("instruction"),
            file.attrs.get("fps"),
            {name: partial(_images, path, images[name].name) for name in images},
        )
