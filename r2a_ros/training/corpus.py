"""Decides which demonstrations a model can take. Imports no torch, so that refusals come at once."""

from collections.abc import Sequence

import numpy as np

from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.errors import DataError
from r2a_ros.method.store import Model, fingerprint
from r2a_ros.robot.description import Robot

MIN_DEMONSTRATIONS = 5
MIN_SECONDS = 1.0
MIN_FRAMES = 10
FOREIGN = 15
"""How many `Coordinates.unit` outside a model's range a new demonstration may typically lie."""


def without_copies(
    demonstrations: Sequence[Demonstration], known: Sequence[Demonstration] = ()
) -> tuple[list[Demonstration], list[str]]:
    """The demonstrations that repeat neither a `known` one nor each other, and a line for each that does.

    A copy would let a query retrieve its own answer, and so teach the gate to trust the graph blindly.
    """
    names = {fingerprint(demo): f"{demo.name}, which is in the model" for demo in known}
    kept, copies = [], []
    for demo in demonstrations:
        if (mark := fingerprint(demo)) in names:
            copies.append(f"{demo.name}: the same motion as {names[mark]}")
        else:
            names[mark] = demo.name
            kept.append(demo)
    return kept, copies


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
    moving = sum(
        _moves(demo.states[:, robot.state_index(robot.joints)])
        and _moves(demo.actions[:, robot.action_index(robot.joints)])
        for demo in demonstrations
    )
    if moving < max(MIN_DEMONSTRATIONS, len(demonstrations) / 2):
        raise DataError(
            f"This set is too still to learn from: the arm joints move in {moving} of {len(demonstrations)} "
            "demonstrations. Check that the recorder reads the arms, and the joints in the robot description."
        )


def _moves(joints: np.ndarray) -> bool:
    """Whether the joints go somewhere, rather than only jitter. This holds in any units."""
    spread, jitter = joints.std(0).max(), np.diff(joints, axis=0, prepend=joints[:1]).std(0).max()
    return bool(np.ptp(joints, axis=0).any() and spread > 1.5 * jitter)


def require_compatible(model: Model, demonstrations: Sequence[Demonstration]) -> None:
    """Raises DataError unless the demonstrations have the model's rate and, it seems, its units."""
    fps, unit = model.demonstrations[0].fps, float(model.part("scales")["unit"])
    columns = model.robot.action_index(model.robot.joints + model.robot.grippers)
    known = np.concatenate([demo.actions[:, columns] for demo in model.demonstrations])
    low, high = known.min(0), known.max(0)
    is_joint = np.arange(len(columns)) < len(model.robot.joints)
    allowed = np.where(is_joint, FOREIGN * unit, 2 * float(model.part("scales")["travel"]))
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
