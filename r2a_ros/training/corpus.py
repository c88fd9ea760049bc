"""Decides which demonstrations a model can take. Imports no torch, so that refusals come at once."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.errors import DataError
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.store.folder import Model
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot

MIN_DEMONSTRATIONS = 5
MIN_SECONDS = 1.0
MIN_FRAMES = 10
COPY_CANDIDATES = 8
"""How many demonstrations with like ranges each one is compared with, in the search for copies."""
MAX_UNITS_OUTSIDE = 15
"""How many `Normalizer.unit` outside a model's range a new demonstration may typically lie."""


def without_copies(
    demonstrations: Sequence[Demonstration], known: Sequence[Demonstration] = ()
) -> tuple[list[Demonstration], list[str]]:
    """The demonstrations that repeat neither a `known` one nor each other, and lines that say what does.

    A copy would let a query retrieve its own answer, and so teach the gate to trust the graph blindly.
    """
    everything = [*known, *demonstrations]
    motions = [np.hstack([demo.states, demo.actions]) for demo in everything]
    ranges = np.array([np.append(motion.min(0), motion.max(0)) for motion in motions])
    similar = KDTree(ranges).query(ranges[len(known) :], range(1, min(COPY_CANDIDATES, len(ranges)) + 1))[1]
    kept, lines, present = [], [], 0
    for index, candidates in enumerate(np.sort(similar).tolist(), len(known)):
        original = next((i for i in candidates if i < index and _same(motions[i], motions[index])), None)
        if original is None:
            kept.append(everything[index])
        elif original < len(known):
            present += 1
        else:
            lines.append(f"{everything[index].name}: the same motion as {everything[original].name}")
    return kept, lines + [f"{present} demonstration(s) that the model already holds"] * bool(present)


def _same(first: Floats, second: Floats) -> bool:
    """Whether one motion is the other, but for trimmed ends and the rounding of a model folder."""
    short, long = sorted((first, second), key=len)
    tolerance = 1e-4 * np.abs(long).max(0)
    starts = np.flatnonzero((np.abs(long[: len(long) - len(short) + 1] - short[0]) <= tolerance).all(1))
    return any((np.abs(long[start : start + len(short)] - short) <= tolerance).all() for start in starts)


def require_learnable(robot: Robot, demonstrations: Sequence[Demonstration]) -> None:
    """Raises DataError if the demonstrations are too few, too short or too still to learn from."""
    if len(demonstrations) < MIN_DEMONSTRATIONS:
        raise DataError(
            f"This set is too small to learn from: {len(demonstrations)} usable demonstration(s). Training "
            f"needs at least {MIN_DEMONSTRATIONS}, and about 50 a task works well. Record more."
        )
    frames = np.median([len(demo.states) for demo in demonstrations])
    if frames < (needed := max(MIN_SECONDS * demonstrations[0].fps, MIN_FRAMES)):
        raise DataError(
            f"This set is too short to learn from: a typical demonstration has {frames:.0f} frames, and "
            f"training needs {needed:.0f}. Record whole tasks, and check the frame rate."
        )
    weights = action_space(robot).weights
    moving = sum(
        _moves(demo.states[:, robot.state_index(robot.joints)] * weights)
        and _moves(demo.actions[:, robot.action_index(robot.joints)] * weights)
        for demo in demonstrations
    )
    if moving < max(MIN_DEMONSTRATIONS, len(demonstrations) / 2):
        raise DataError(
            f"This set is too still to learn from: the arm joints move in {moving} of {len(demonstrations)} "
            "demonstrations. Check that the recorder reads the arms, and the joints in the robot description."
        )


def _moves(joints: Floats) -> bool:
    """Whether the joints go somewhere, rather than only jitter. This holds in any units."""
    spread, jitter = joints.std(0).max(), np.diff(joints, axis=0, prepend=joints[:1]).std(0).max()
    return bool(np.ptp(joints, axis=0).any() and spread > 1.5 * jitter)


def require_compatible(model: Model, demonstrations: Sequence[Demonstration]) -> None:
    """Raises DataError unless the demonstrations have the model's rate and, it seems, its units."""
    fps, normalizer = model.demonstrations[0].fps, Normalizer(model.robot, **model.part("scales"))
    columns = model.robot.action_index(model.robot.joints + model.robot.grippers)
    known = np.concatenate([demo.actions[:, columns] for demo in model.demonstrations])
    low, high = known.min(0), known.max(0)
    allowed = np.append(
        MAX_UNITS_OUTSIDE * normalizer.joint_units, np.full(len(model.robot.grippers), 2 * normalizer.travel)
    )
    for demo in demonstrations:
        if abs(demo.fps / fps - 1) > 0.02:
            raise DataError(
                f"{demo.name} runs at {demo.fps:g} Hz and the model at {fps:g} Hz. "
                "Train a new model on both sets instead."
            )
        actions = demo.actions[:, columns]
        outside = np.abs(actions - actions.clip(low, high)).mean(0) / allowed
        if outside.max() > 1:
            worst = outside.argmax()
            raise DataError(
                f"In {demo.name}, {model.robot.action[columns[worst]]} lies far outside the model's range of "
                f"{low[worst]:.3g} to {high[worst]:.3g}. Check its units and robot, or train a new model."
            )
