"""Records the scripted experts as ALOHA HDF5 episodes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import h5py
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.sim.experts import expert_actions
from r2a_ros.sim.simulation import CAMERAS, Simulation

STORED_SIZE = (128, 96)
"""Width and height of the stored images, which are scaled down from 640×480."""
IMAGE_PERIOD = 10
"""Steps between new images. The last one is repeated in between, as from a slow camera."""

# Colour at full resolution, so that a stored image looks like a live one scaled down.
_JPEG = (cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def record_episode(simulation: Simulation, task: str, seed: int, path: Path) -> bool:
    """Runs the expert once, and saves the episode at `path` if it succeeded."""
    instruction = simulation.reset(task, seed)
    rng = np.random.default_rng(seed)
    actions = expert_actions(simulation.robot, task, simulation.layout, simulation.state, rng)
    states = []
    jpegs: dict[str, list[Image]] = {name: [] for name in CAMERAS}
    for step, action in enumerate(actions):
        if step % IMAGE_PERIOD == 0:
            latest = {name: _encode(image) for name, image in simulation.render().items()}
        for name, jpeg in latest.items():
            jpegs[name].append(jpeg)
        states.append(simulation.state)
        simulation.step(action)
    if simulation.success:
        _write(path, instruction, simulation.robot.fps, np.array(states), actions, jpegs)
    return simulation.success


def _encode(image: Image) -> Image:
    # ALOHA's recorder hands RGB to OpenCV, which takes it for BGR; its readers expect the same of us.
    return cv2.imencode(".jpg", cv2.resize(image, STORED_SIZE, interpolation=cv2.INTER_AREA), _JPEG)[1].ravel()


def _write(
    path: Path,
    instruction: str,
    fps: float,
    states: Floats,
    actions: Floats,
    jpegs: Mapping[str, Sequence[Image]],
) -> None:
    lengths = np.array([[len(jpeg) for jpeg in frames] for frames in jpegs.values()])
    partial = path.with_suffix(".partial")
    with h5py.File(partial, "w") as file:
        file.attrs.update(sim=True, compress=True, instruction=instruction, fps=fps)
        file["observations/qpos"] = states.astype(np.float32)
        file["observations/qvel"] = np.gradient(states, 1 / fps, axis=0).astype(np.float32)
        file["action"] = actions.astype(np.float32)
        file["compress_len"] = lengths.astype(np.float32)
        for name, frames in jpegs.items():
            padded = np.zeros((len(frames), lengths.max()), np.uint8)
            for row, jpeg in zip(padded, frames, strict=True):
                row[: len(jpeg)] = jpeg
            chunks = (IMAGE_PERIOD, padded.shape[1])
            file.create_dataset(f"observations/images/{name}", data=padded, chunks=chunks, compression="gzip")
    partial.replace(path)
