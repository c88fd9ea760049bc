"""Fits a recording's columns and units to a robot description, and asks where that is in doubt."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.recording import BadEpisodeError, Recording
from r2a_ros.datasets.source import DataSource, Vector
from r2a_ros.errors import ConfigError
from r2a_ros.robot.description import Robot

_SLACK = 0.6
"""How far real recordings may pass a joint's limits (rad), or a gripper's 0 to 1."""


def side(name: str) -> str | None:
    """The side, left or right, that a column's name speaks of."""
    found = re.search(r"left|right|^[lr](?=_)", name.lower())
    return found and {"l": "left", "r": "right"}[found[0][0]]


def fit_columns(
    kind: str, values: Floats, recording: Recording, robot: Robot, source: DataSource, notes: list[str]
) -> Floats:
    """A recording's "state" or "action" `values` in the robot's columns and units. Adds to `notes`."""
    stated: Vector = getattr(source, kind)
    wanted: tuple[str, ...] = getattr(robot, kind)
    stored: tuple[str, ...] = getattr(recording, f"{kind}_names")
    if recording.actions is None:
        stated, stored = source.state, recording.state_names
    width = values.shape[1]
    base = robot.base if kind == "action" and width == len(wanted) + len(robot.base) else ()
    by_name = set(wanted) <= set(stored)

    if stated.columns or source.arm_order:
        names = stated.columns or _reorder_arms(stored if by_name else wanted + base, robot, source)
        if len(names) != width or len(set(names)) != width or not set(wanted) <= set(names):
            raise BadEpisodeError(
                f"its {kind} has {width} columns; name each once under `{kind}: columns` in the source file, "
                f"and include {', '.join(wanted)}"
            )
    elif recording.right_first and side(wanted[0]) == "left" and len(robot.arms) == 2:
        raise _ask_arm_order(recording, recording.right_first, robot, source)
    elif by_name:
        names = stored
    else:
        names = wanted + base
        _check_order(kind, names, stored, width, recording, robot, source)
        how = f"({', '.join(stored)})" if stored else "have no names and"
        notes.append(f"the {kind} columns {how} are read in the order of {robot.name}: {_brief(names)}")

    values = values[:, [names.index(name) for name in wanted]]
    for table, apply in ((stated.scale, np.multiply), (stated.offset, np.add)):
        for pattern, number in table.items():
            if not (matching := [i for i, name in enumerate(wanted) if fnmatchcase(name, pattern)]):
                raise ConfigError(f"{pattern!r} matches no {kind} column. Choose from: {', '.join(wanted)}.")
            values[:, matching] = apply(values[:, matching], number)
    _check_range(kind, values, wanted, robot)
    return values


def check_agreement(states: Floats, actions: Floats, robot: Robot, source: DataSource) -> None:
    """Asks about a source whose joint actions are not positions in the units of its states."""
    measured, sent = states[:, robot.state_index(robot.joints)], actions[:, robot.action_index(robot.joints)]
    spread = measured.std(axis=0).sum()
    if np.abs(sent - measured).mean(axis=0).sum() > 1.5 * spread or sent.std(axis=0).sum() < 0.2 * spread:
        raise source.ask(
            f"The actions in {source.path} do not follow its states. R2A needs joint targets, not steps or "
            "speeds; if they are targets, their units or order differ.",
            'action: {scale: {"*": FACTOR}}  # or columns: [NAME, ...], in their stored order',
        )


def check_steps(actions: Floats, robot: Robot, source: DataSource) -> None:
    """Refuses end-effector steps that are not in LIBERO's own convention."""
    if np.abs(actions).max() > 1 + _SLACK:
        raise BadEpisodeError(f"its actions are not steps from -1 to 1, as {robot.name} expects")
    grippers = actions[:, robot.action_index(robot.grippers)]
    if (grippers == 0).any() and (grippers >= 0).all():
        raise source.ask(
            f"The gripper actions in {source.path} run from 0 to 1, but LIBERO's are -1 open and 1 closed.",
            f"action: {{scale: {{{robot.grippers[0]}: -2}}, offset: {{{robot.grippers[0]}: 1}}}}"
            "  # if 1 is open, as for GR00T; otherwise 2 and -1",
        )


def _reorder_arms(names: tuple[str, ...], robot: Robot, source: DataSource) -> tuple[str, ...]:
    """`names`, with the arms changing places so that they come in the stated order."""
    arms = {arm.name: arm.joints + arm.grippers for arm in robot.arms}
    if sorted(source.arm_order) != sorted(arms) or len({len(columns) for columns in arms.values()}) > 1:
        raise ConfigError(
            f"arm_order must list each of {', '.join(arms)} once. For unlike arms, give `columns` instead."
        )
    places = sorted(arms.values(), key=lambda columns: names.index(columns[0]))
    renamed = {
        old: new
        for place, arm in zip(places, source.arm_order, strict=True)
        for old, new in zip(place, arms[arm], strict=True)
    }
    return tuple(renamed.get(name, name) for name in names)


def _ask_arm_order(recording: Recording, reason: str, robot: Robot, source: DataSource) -> Exception:
    names = [arm.name for arm in robot.arms]
    return source.ask(
        f"The arm order of {recording.name} is in doubt: {reason}.",
        f"arm_order: [{', '.join(reversed(names))}]  # or [{', '.join(names)}]",
    )


def _check_order(
    kind: str,
    names: Sequence[str],
    stored: Sequence[str],
    width: int,
    recording: Recording,
    robot: Robot,
    source: DataSource,
) -> None:
    """Refuses to take the stored columns as `names`, in order, where anything speaks against it."""
    if width != len(names):
        raise BadEpisodeError(
            f"its {kind} has {width} columns, but {robot.name} has {len(names)}; draft a description with "
            f"`r2a inspect --write-robot`, or name them under `{kind}: columns` in a source file"
        )
    pairs = list(zip(stored, names, strict=False))
    if len(robot.arms) > 1 and any({side(a), side(b)} == {"left", "right"} for a, b in pairs):
        raise _ask_arm_order(recording, f"its {kind} is {_brief(stored)}", robot, source)
    # The order of joints in a ROS message means nothing.
    if recording.format == "rosbag2" or any(a != b and a in names for a, b in pairs):
        raise source.ask(
            f"The {kind} of {recording.name} is {', '.join(stored)}, but {robot.name} has {', '.join(names)}.",
            f"{kind}: {{columns: [NAME, ...]}}  # the description's name for each, in their stored order",
        )


def _check_range(kind: str, values: Floats, names: Sequence[str], robot: Robot) -> None:
    for arm in robot.arms:
        if not arm.model:
            continue
        limits = [(joint.lower, joint.upper) for joint in arm.model.joints] + [(0, 1)] * len(arm.grippers)
        for name, (lower, upper) in zip(arm.joints + arm.grippers, limits, strict=True):
            column = values[:, names.index(name)]
            if column.min() < lower - _SLACK or column.max() > upper + _SLACK:
                raise BadEpisodeError(
                    f"the {kind} of {name} spans {column.min():.3g} to {column.max():.3g}, far outside "
                    f"{lower:.3g} to {upper:.3g}; for other units, give `{kind}: scale`, or a bag's "
                    "`gripper`, in a source file"
                )


def _brief(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= 8 else [*names[:2], "...", names[-1]])
