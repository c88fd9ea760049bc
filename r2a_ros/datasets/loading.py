"""Turns paths into demonstrations for one robot."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from r2a_ros.arrays import Indices
from r2a_ros.datasets.columns import check_agreement, check_steps, fit_columns
from r2a_ros.datasets.demonstration import Demonstration, Origin
from r2a_ros.datasets.images import match_cameras, stream_images
from r2a_ros.datasets.reading import Dataset, nothing_usable, read_dataset, tally
from r2a_ros.datasets.recording import BadEpisodeError, Recording, Skipped
from r2a_ros.datasets.source import DataSource, load_source
from r2a_ros.datasets.timing import MIN_TRAVEL, active_span, idle_tolerance, resample
from r2a_ros.errors import DataError
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot


@dataclass(frozen=True)
class Corpus:
    """The usable demonstrations, all at one rate, with what was left out and what was assumed."""

    demonstrations: list[Demonstration]
    skipped: list[Skipped]
    notes: list[str]


def load_demonstrations(paths: Sequence[Path], robot: Robot, instruction: str | None = None) -> Corpus:
    """Reads every episode under `paths`, each of which is data or a source file that points to it.

    `instruction` serves the episodes that store none. The rate is the one that the sources share, or
    else the robot's. Raises DataError if a source gives nothing, or if its meaning is in doubt.
    """
    sources = [load_source(Path(path)) for path in paths]
    if not sources:
        raise DataError("Give at least one file or folder of demonstrations.")
    for first, source in enumerate(sources):
        if any(source.path == other.path for other in sources[first + 1 :]):
            raise DataError(f"{source.path} is given twice. Give it once.")
    labels = Counter(source.path.name for source in sources)
    datasets = {
        label: read_dataset(source, label)
        for source in sources
        for label in [source.path.name if labels[source.path.name] == 1 else str(source.path)]
    }
    recordings = (each for dataset in datasets.values() for each in dataset.recordings)
    rates = {each.fps or robot.fps for each in recordings if each.format != "rosbag2"}
    fps = float(rates.pop() if len(rates) == 1 else robot.fps)

    corpus = Corpus([], [], [])
    sizes = {}
    for label, dataset in datasets.items():
        part = _fit_dataset(dataset, robot, (instruction or "").strip(), fps)
        for each in part.demonstrations:
            origin = Origin(str(dataset.source.path), episode=each.name.removeprefix(label).lstrip("/"))
            corpus.demonstrations.append(replace(each, origin=origin))
        corpus.skipped.extend(part.skipped)
        corpus.notes.extend(f"{label}: {note}" for note in part.notes)
        joints = robot.state_index(robot.joints)
        sizes[label] = max(float(np.abs(each.states[:, joints]).max()) for each in part.demonstrations)
    small, large = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
    if sizes[large] > 15 * sizes[small]:
        raise datasets[large].source.ask(
            f"Joints reach {sizes[large]:.3g} in {large} but {sizes[small]:.3g} in {small}: units differ.",
            'state: {scale: {"*": FACTOR}}\naction: {scale: {"*": FACTOR}}',
        )
    return corpus


def _fit_dataset(dataset: Dataset, robot: Robot, instruction: str, fps: float) -> Corpus:
    source, skipped = dataset.source, list(dataset.skipped)
    notes: list[str] = []
    whole = []
    for recording in dataset.recordings:
        own_notes = list(recording.notes)
        try:
            whole.append(_fit(recording, robot, source, instruction, fps, own_notes))
            notes += own_notes
        except BadEpisodeError as error:
            skipped.append(Skipped(recording.name, str(error)))
    if not whole:
        raise nothing_usable(source, skipped)
    states, actions = (np.vstack([getattr(each, key) for each in whole]) for key in ("states", "actions"))
    if action_space(robot).is_absolute:
        check_agreement(states, actions, robot, source)
    notes = tally(notes, len(whole))

    arms = robot.state_index(robot.joints + robot.grippers)
    tolerance = idle_tolerance([each.states[:, arms] for each in whole], len(robot.joints))
    demonstrations = []
    for each in whole:
        try:
            demonstrations.append(_cut(each, active_span(each.states[:, arms], tolerance, fps)))
        except BadEpisodeError as error:
            skipped.append(Skipped(each.name, str(error)))
    if not demonstrations:
        raise nothing_usable(source, skipped)
    if idle := len(states) - sum(len(each.states) for each in demonstrations):
        notes.append(f"{idle:,} of {len(states):,} frames are idle and were trimmed")
    if not all(each.instruction for each in demonstrations):
        raise DataError(
            f"Episodes in {source.path} store no instruction. Give one with --instruction TEXT, or, for "
            "several tasks, give each folder a YAML source file that holds its `path` and `instruction`."
        )
    return Corpus(demonstrations, skipped, notes)


def _fit(
    recording: Recording, robot: Robot, source: DataSource, instruction: str, fps: float, notes: list[str]
) -> Demonstration:
    """One untrimmed episode in the robot's columns at `fps`. Adds to `notes`."""
    if recording.failed and not source.keep_failed:
        raise BadEpisodeError("it is marked as a failure; `keep_failed: true` in a source file uses it anyway")
    states = fit_columns("state", recording.states, recording, robot, source, notes)
    if np.ptp(states[:, robot.state_index(robot.joints)], axis=0).max() < MIN_TRAVEL:
        raise BadEpisodeError("it is too still to learn from: no joint's measured position changes")
    sent = recording.states if recording.actions is None else recording.actions
    actions = fit_columns("action", sent, recording, robot, source, notes)

    rate = recording.fps or robot.fps
    times = np.arange(len(states)) / rate if recording.times is None else recording.times
    frames: Indices = np.arange(len(states))
    if recording.observed_after:
        states, actions, times, frames = states[:-1], actions[1:], times[:-1], frames[:-1]
    if not (space := action_space(robot)).is_absolute:
        check_steps(actions, robot, source)
        states, actions = space.canonical_states(states), space.step_targets(states, actions)
    if recording.times is not None or rate != fps:
        both, frames = resample(np.hstack([states, actions]), times, fps)
        states, actions = np.hsplit(both, [states.shape[1]])
        notes.append(f"resampled from {'uneven times' if rate == fps else f'{rate:g} Hz'} to {fps:g} Hz")
    if recording.actions is None:
        actions = np.vstack([actions[1:], actions[-1:]])
        notes.append("no commands are stored, so each next state stands in as the action")
    if recording.fps is None and recording.times is None:
        notes.append(f"no rate is stored, so the {rate:g} Hz of {robot.name} is used")
    if instruction and recording.instruction not in (None, instruction):
        notes.append("the stored instruction is kept; `instruction` in a source file would replace it")

    cameras = match_cameras(recording, robot.cameras, source)
    if cameras and (missing := [name for name in robot.cameras if name not in cameras]):
        notes.append(
            f"there are no images from {', '.join(missing)}; `cameras` in a source file can point to "
            f"{', '.join(recording.cameras)}"
        )
    images = partial(stream_images, recording.name, cameras, frames) if cameras else None
    return Demonstration(recording.name, recording.instruction or instruction, fps, states, actions, images)


def _cut(whole: Demonstration, span: slice) -> Demonstration:
    source = whole.images
    return replace(
        whole,
        states=whole.states[span].copy(),
        actions=whole.actions[span].copy(),
        images=source and (lambda frames: source([span.start + frame for frame in frames])),
    )
