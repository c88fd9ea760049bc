"""Drafts a robot description from demonstrations, with a comment on each thing that was guessed."""

import re
import textwrap
from collections.abc import Sequence

import numpy as np
import yaml
from scipy.optimize import linear_sum_assignment

from r2a_ros.arrays import Floats
from r2a_ros.config import find_config
from r2a_ros.datasets.columns import side
from r2a_ros.datasets.reading import Dataset
from r2a_ros.datasets.summary import ALOHA_FPS, summarise, typical

_GRIPPER = re.compile("grip|finger|hand|thumb|jaw|claw|knuckle", re.IGNORECASE)
_NOT_AN_ARM = re.compile(r"wheel|effort|torque|velocity|[._]vel\b|^base_(x|y|forward|yaw)$", re.IGNORECASE)
_SHIPPED = {("libero_hdf5", 8): "libero", ("robotwin_hdf5", 14): "robotwin"}
_PAIRING_FRAMES = 5000


def draft_robot(dataset: Dataset) -> str:
    """The YAML text of a description under which `dataset` loads."""
    recordings, source = typical(dataset), dataset.source
    first = recordings[0]
    if shipped := _SHIPPED.get((first.format, first.states.shape[1])):
        return find_config("robot", shipped, "robots").read_text(encoding="utf-8")
    states = np.vstack([each.states for each in recordings])
    actions = np.vstack([each.states if each.actions is None else each.actions for each in recordings])
    named = source.state.columns or first.state_names
    state = list(named or _numbered(states.shape[1], right_first=bool(first.right_first)))
    stored_action = source.action.columns or first.action_names
    action = state if first.actions is None else _action_names(state, stored_action, states, actions)
    arms = _arms([name for name in state if name in action and not _NOT_AN_ARM.search(name)])
    if not arms:
        raise source.ask(
            f"No action column in {source.path} follows a state column. For LIBERO's end-effector steps, use "
            "`--robot libero`. For joint targets, give each joint the same name in both vectors.",
            "state: {columns: [NAME, ...]}\naction: {columns: [NAME, ...]}",
        )

    fps = summarise(dataset)["fps"]
    lines = _comment(f"Drafted from {source.path.name!r}. Read each CONFIRM before you train.")
    lines += _entry("name", re.sub(r"\W+", "_", source.path.stem))
    if not first.fps:
        lines += _comment("CONFIRM: the data stores no control rate. Give the one at which your policy acts.")
    lines += _entry("fps", fps or ALOHA_FPS)
    if not named:
        lines += _comment("CONFIRM: the columns have no names, so these are guesses. Keep their stored order.")
    if first.right_first:
        lines += _comment(f"CONFIRM the arm order: {first.right_first}.")
    lines += _entry("state", state)
    if renamed := [f"{old} is {new}" for old, new in zip(stored_action, action, strict=False) if old != new]:
        lines += _comment(f"CONFIRM: actions are named after the states that they follow: {'; '.join(renamed)}.")
    elif not stored_action and first.actions is not None:
        lines += _comment("CONFIRM: each action is a target for the state of the same name, in the same units.")
    lines += _entry("action", action)
    lines += _comment(
        "CONFIRM: R2A corrects joints and never grippers. An arm without a `model` gets no limit or "
        "collision checks, so it can be trained and served but not driven. ALOHA has shipped descriptions."
    )
    used = {name for columns in arms.values() for names in columns.values() for name in names}
    if unused := [name for name in dict.fromkeys(state + action) if name not in used]:
        lines += _comment(f"In no arm, and so left as they are: {', '.join(unused)}.")
    lines.append("arms:")
    for name, columns in arms.items():
        lines.append(f"  - name: {name}")
        lines += [f"    {line}" for key, names in columns.items() for line in _entry(key, names)]
    lines += _entry("cameras", list(source.cameras or first.cameras))
    return "\n".join(lines) + "\n"


def _numbered(width: int, *, right_first: bool) -> list[str]:
    """Names for unnamed columns: one arm, or two equal ones, each ending in a gripper."""
    sides = ["right_", "left_"] if right_first else ["left_", "right_"]
    prefixes = sides if width in (12, 14, 16) else [""]
    joints = [f"joint_{number}" for number in range(1, width // len(prefixes))]
    return [prefix + name for prefix in prefixes for name in [*joints, "gripper"]]


def _action_names(state: list[str], stored: Sequence[str], states: Floats, actions: Floats) -> list[str]:
    """The stored names, where each that the state lacks is replaced by that of the state it follows."""
    if not stored and actions.shape[1] == len(state):
        return state
    names = list(stored or (f"action_{number}" for number in range(1, actions.shape[1] + 1)))
    loose = [column for column, name in enumerate(names) if name not in state]
    free = [column for column, name in enumerate(state) if name not in names]
    if loose and free:
        step = 1 + len(states) // _PAIRING_FRAMES
        measured = states[::step, free]
        errors = np.array([np.abs(measured - actions[::step, [column]]).mean(axis=0) for column in loose])
        costs = np.minimum(errors / (measured.std(axis=0) + 1e-9), 0.5)
        for row, column in zip(*linear_sum_assignment(costs), strict=True):
            if costs[row, column] < 0.5:
                names[loose[row]] = state[free[column]]
    return names


def _arms(names: list[str]) -> dict[str, dict[str, list[str]]]:
    """Joints and grippers by side. A gripper on a side without joints belongs to the first arm."""
    arms: dict[str, dict[str, list[str]]] = {}
    for name in names:
        if not _GRIPPER.search(name):
            arms.setdefault(side(name) or "arm", {"joints": [], "grippers": []})["joints"].append(name)
    for name in filter(_GRIPPER.search, names if arms else []):
        arms.get(side(name) or "arm", next(iter(arms.values())))["grippers"].append(name)
    return arms


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 108, initial_indent="# ", subsequent_indent="# ")


def _entry(key: str, value: object) -> list[str]:
    flow = None if isinstance(value, list) else False
    return yaml.safe_dump({key: value}, default_flow_style=flow, width=90, allow_unicode=True).splitlines()
