"""What a dataset holds, as it is stored."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np

from r2a_ros.datasets.reading import Dataset, tally
from r2a_ros.datasets.recording import Recording
from r2a_ros.datasets.timing import MIN_TRAVEL

ALOHA_FPS = 50


def typical(dataset: Dataset) -> list[Recording]:
    """The recordings that have the commonest format and columns."""
    groups: dict[tuple[object, ...], list[Recording]] = {}
    for each in dataset.recordings:
        action_dim = None if each.actions is None else each.actions.shape[1]
        key = (each.format, each.states.shape[1], action_dim, each.state_names, each.action_names)
        groups.setdefault(key, []).append(each)
    return max(groups.values(), key=len)


def rate(recording: Recording) -> float | None:
    """The stored rate, or a bag's measured one, or the nominal rate of two ALOHA arms."""
    if recording.fps:
        return recording.fps
    if recording.times is not None:
        return float(f"{(len(recording.times) - 1) / (recording.times[-1] - recording.times[0]):.3g}")
    return ALOHA_FPS if recording.format == "aloha_hdf5" and recording.states.shape[1] == 14 else None


def summarise(dataset: Dataset) -> dict[str, Any]:
    """The readable episodes' counts, before any trimming. Where they differ, the commonest value stands."""
    recordings, usual = dataset.recordings, typical(dataset)
    return {
        "format": "+".join(sorted({each.format for each in recordings})),
        "episodes": len(recordings),
        "frames": sum(len(each.states) for each in recordings),
        "fps": Counter(map(rate, usual)).most_common(1)[0][0],
        "state_dim": usual[0].states.shape[1],
        "action_dim": None if usual[0].actions is None else usual[0].actions.shape[1],
        "tasks": list(dict.fromkeys(each.instruction for each in recordings if each.instruction)),
        "skipped": [asdict(each) for each in dataset.skipped],
    }


def remarks(dataset: Dataset) -> list[str]:
    """What the user should know before training on the dataset."""
    usual = {each.name for each in typical(dataset)}
    notes = []
    for each in dataset.recordings:
        checks = {
            "no instruction is stored; `r2a train` needs --instruction": not each.instruction,
            "no rate is stored; `r2a train` uses the robot's, nominally 50 Hz for ALOHA": each.fps is None
            and each.times is None,
            "no commands are stored, so each next state stands in as the action": each.actions is None,
            "the state never changes, which is too still to learn from": np.ptp(each.states, axis=0).max() < MIN_TRAVEL,
            "the actions merely copy the states": each.actions is not None
            and np.array_equal(each.states, each.actions),
            "marked as a failure, which `r2a train` skips": each.failed,
            "the format or columns differ from the rest": each.name not in usual,
            f"the arm order is in doubt: {each.right_first}": each.right_first and not dataset.source.arm_order,
        }
        notes += [*each.notes, *(note for note, holds in checks.items() if holds)]
    return tally(notes, len(dataset.recordings))
