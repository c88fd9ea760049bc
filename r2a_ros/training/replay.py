"""Replays demonstrations through the frozen policy, and keeps its chunks in the user's cache folder."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import safetensors.numpy
from tqdm import tqdm

from r2a_ros.arrays import Floats, Image, Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.errors import PolicyError
from r2a_ros.method.store.files import write_atomically
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import Robot
from r2a_ros.training.examples import Proposals

STRIDE_S = 0.5
PROBES = 3
DEGRADED_EVERY = 4
"""One query in this many shows degraded images, to see the errors that the policy makes when it sees badly."""


def replay(policy: Policy, identity: str, robot: Robot, demonstrations: Sequence[Demonstration]) -> Proposals:
    """The policy's chunk every STRIDE_S of each demonstration that has images, or of all if none has.

    `identity` names the policy and its settings; only its hash is stored. Raises PolicyError.
    """
    filmed = [index for index, demo in enumerate(demonstrations) if demo.images]
    folder = _cache_folder(identity, robot, demonstrations)
    numbers, frames, chunks, degraded, checked = [], [], [], [], False
    for index in tqdm(filmed or range(len(demonstrations)), desc="Replaying", disable=None):
        demo, file = demonstrations[index], folder / f"{index}.safetensors"
        stride = min(max(round(STRIDE_S * demo.fps), 1), len(demo.states))
        # Each demonstration starts at another phase, so that together they cover every moment.
        asked = np.arange(7 * index % stride, len(demo.states), stride)
        try:
            cached = _read(file)
            if not checked and (cached is None or not _still_agrees(policy, demo, asked, cached)):
                shutil.rmtree(folder, ignore_errors=True)
                cached = None
            checked = True
            if cached is None:
                cached = _ask(policy, demo, asked)
                folder.mkdir(parents=True, exist_ok=True)
                write_atomically(file, safetensors.numpy.save({"chunks": cached}))
        except PolicyError as error:
            hint = "" if filmed else " These demonstrations have no images; if it needs some, leave out --policy."
            raise PolicyError(f"Replaying {demo.name} failed: {error}{hint}") from error
        numbers += [index] * len(asked)
        frames.append(asked)
        degraded.append(_are_degraded(demo, asked))
        chunks += list(cached[..., : len(robot.action)])
    return Proposals(np.array(numbers), np.concatenate(frames), _stack(chunks), np.concatenate(degraded))


def _cache_folder(identity: str, robot: Robot, demonstrations: Sequence[Demonstration]) -> Path:
    key = hashlib.sha256(repr((identity, robot.model_dump_json(), STRIDE_S, DEGRADED_EVERY)).encode())
    for demo in demonstrations:
        key.update(repr((demo.instruction, demo.fps, len(demo.states), bool(demo.images))).encode())
        key.update(demo.states.tobytes() + demo.actions.tobytes())
    root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return root / "r2a" / "policy_chunks" / key.hexdigest()[:32]


def _read(file: Path) -> Floats | None:
    try:
        return safetensors.numpy.load(file.read_bytes())["chunks"]
    except (OSError, KeyError, safetensors.SafetensorError):
        return None


def _ask(policy: Policy, demo: Demonstration, frames: Indices) -> Floats:
    policy.reset()
    images = demo.images(frames.tolist()) if demo.images else itertools.repeat({}, len(frames))
    rng, chunks = np.random.default_rng(len(demo.states)), []
    for state, views, degraded in zip(demo.states[frames], images, _are_degraded(demo, frames), strict=True):
        shown = {name: _degrade(image, rng) if degraded else image for name, image in views.items()}
        chunks.append(policy.infer(Observation(state, shown, demo.instruction)))
    return _stack(chunks)


def _are_degraded(demo: Demonstration, frames: Indices) -> np.ndarray:
    return ((np.arange(len(frames)) + len(demo.states)) % DEGRADED_EVERY == 0) & bool(demo.images)


def _degrade(image: Image, rng: np.random.Generator) -> Image:
    """The image turned by up to 5°, moved by up to 4% and dimmed by up to half."""
    size = image.shape[1::-1]
    move = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-5, 5), 1)
    move[:, 2] += rng.uniform(-0.04, 0.04, 2) * size
    moved = cv2.warpAffine(image, move, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.convertScaleAbs(moved, alpha=rng.uniform(0.5, 1))


def _stack(chunks: Sequence[Floats]) -> Floats:
    """The chunks as one array, cut to the shortest and narrowest."""
    steps, width = np.min([chunk.shape for chunk in chunks], 0)
    return np.array([chunk[:steps, :width] for chunk in chunks], np.float32)


def _still_agrees(policy: Policy, demo: Demonstration, frames: Indices, cached: Floats) -> bool:
    """Whether the policy answers as it did, within its own sampling noise.

    A URL says nothing of the checkpoint behind it, so this is the only way to notice a new one.
    """
    first, second = (_ask(policy, demo, frames[:PROBES]) for _ in range(2))
    if not first.shape == second.shape == cached[:PROBES].shape:
        return False
    noise = np.abs(first - second).mean()
    return bool(np.abs(first - cached[:PROBES]).mean() <= 2 * noise + 1e-5 * np.abs(first).mean())
