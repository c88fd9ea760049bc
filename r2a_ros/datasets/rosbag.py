"""Reads a ROS 2 bag, SQLite or MCAP, as one episode. It needs no ROS."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from r2a_ros import topic_names
from r2a_ros.arrays import Floats, Image
from r2a_ros.datasets.images import to_rgb
from r2a_ros.datasets.recording import (
    MAX_GAP_S,
    BadEpisodeError,
    Camera,
    Recording,
    Skipped,
    attempt,
    check_shape,
)
from r2a_ros.datasets.runs import read_run
from r2a_ros.datasets.source import Colours, DataSource
from r2a_ros.errors import ConfigError
from r2a_ros.recording import image_messages
from r2a_ros.recording.bag import Bag, DamagedBagError
from r2a_ros.robot.gripper import load_calibration

_JOINT_STATE = "sensor_msgs/msg/JointState"
_IMAGES = ("sensor_msgs/msg/CompressedImage", "sensor_msgs/msg/Image")
_COMMANDS = ("interbotix_xs_msgs/msg/JointGroupCommand", "interbotix_xs_msgs/msg/JointSingleCommand")
_CALIBRATIONS = {"follower": "interbotix", "puppet": "stanford"}
_MAX_IMAGE_AGE_S = 2.0

Series = dict[str, list[tuple[float, ...]]]
"""By joint: (receive time, value), and for a measurement its header's stamp too."""


def read_bag(path: Path, name: str, source: DataSource) -> Iterator[Recording | Skipped]:
    """The episode in a bag's folder, or in one of its files; or each task that the bridge recorded there."""
    if source.action.keys:
        raise ConfigError("A bag's actions come from its Interbotix command topics. Remove `action: keys`.")
    try:
        bag = Bag(path)
        if topic_names.CONTROL in bag.types:
            yield from read_run(bag, name, lambda topic, times: partial(_images, bag, topic, times, source.colours))
        else:
            yield attempt(name, _episode, bag, name, source)
    except DamagedBagError as error:
        yield Skipped(name, f"it is damaged or unreadable ({error.__cause__})")


def _episode(bag: Bag, name: str, source: DataSource) -> Recording:
    measured, commanded = _read_joints(bag, source)

    # A frame is a message of the joint that reports most often, once every joint has reported.
    all_series = [series for joints in measured.values() for series in joints.values()]
    frames = np.array(max(all_series, key=len))
    frames = frames[frames[:, 0] >= max(series[0][0] for series in all_series)]
    if len(frames) < 2:
        raise BadEpisodeError("its joints are not recorded at the same time")
    received, stamps = frames[:, 0], frames[:, 2]
    # Stamps are free of transport delays and follow a simulator's clock, but some drivers leave them unset.
    times = stamps if (np.diff(stamps) >= 0).all() and stamps[-1] > stamps[0] else received

    states: dict[str, Floats] = {}
    actions: dict[str, Floats] = {}
    notes = [] if bag.path.is_dir() else ["each bag file without its metadata.yaml is read as one episode"]
    calibrated = False
    for topic, joints in sorted(measured.items()):
        namespace = topic.rpartition("/")[0]
        role = re.search(r"(follower|puppet)_(\w+)$", namespace)
        prefix = role[2] if role else namespace.strip("/").replace("/", "_") if len(measured) > 1 else ""
        state = {joint: _measurement(joint, series, received, times) for joint, series in joints.items()}
        action = {joint: _command(commanded[namespace].get(joint), values, received) for joint, values in state.items()}
        preset = source.gripper or (role and _CALIBRATIONS[role[1]])
        if preset and {"gripper", "left_finger"} <= state.keys():
            calibration, calibrated = load_calibration(preset), True
            state["gripper"] = calibration.state_from_finger(state["left_finger"])
            action["gripper"] = calibration.action_from_motor(action["gripper"])
            notes.append(f"grippers use the {preset} calibration; `gripper` in a source file changes that")
            state = {joint: values for joint, values in state.items() if not joint.endswith("_finger")}
        if calibrated and not commanded[namespace]:
            notes.append(f"{namespace} has no commands, so each next measurement stands in")
        for joint in state:
            column = f"{prefix}_{joint}" if prefix else joint
            if column in states:
                raise source.ask(f"Two topics of {name} report {column}.", "state: {keys: [TOPIC, ...]}")
            states[column], actions[column] = state[joint], action[joint]

    has_actions = calibrated or any(commanded.values())
    return Recording(
        name,
        "rosbag2",
        np.column_stack([*states.values()]).astype(np.float32),
        np.column_stack([*actions.values()]).astype(np.float32) if has_actions else None,
        tuple(states),
        tuple(actions) if has_actions else (),
        times=times - times[0],
        cameras=_cameras(bag, received, source),
        notes=list(dict.fromkeys(notes)),
    )


def _read_joints(bag: Bag, source: DataSource) -> tuple[dict[str, Series], dict[str, Series]]:
    """Measurements by topic, and commands by namespace."""
    found = {topic for topic, kind in bag.types.items() if kind == _JOINT_STATE}
    followers = {topic for topic in found if not re.search("leader|master", topic)}
    topics = set(source.state.keys) or {t for t in followers if t.endswith("/joint_states")} or followers
    if not topics or not topics <= found:
        raise BadEpisodeError(f"it has no JointState messages on {', '.join(sorted(topics - found)) or 'any arm'}")
    namespaces = {topic.rpartition("/")[0]: topic for topic in topics}
    commands = {t for t, kind in bag.types.items() if kind in _COMMANDS and t.rpartition("/commands/")[0] in namespaces}
    for topic in topics | commands:
        check_shape(topic, (bag.counts[topic], 1))

    measured: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    commanded: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    for topic, time, message in bag.read(topics | commands):
        if topic in topics:
            joints, stamp = measured[topic], message.header.stamp
            for joint, value in zip(message.name, message.position.tolist(), strict=False):
                joints[joint].append((time, value, stamp.sec + stamp.nanosec * 1e-9))
            check_shape(topic, (1, len(joints)))
            continue
        namespace = topic.rpartition("/commands/")[0]
        if np.ndim(message.cmd) == 0:
            commanded[namespace][message.name].append((time, message.cmd))
        elif message.name in ("arm", "all"):
            # The driver lists these groups' joints first in its joint states, in the same order.
            for joint, value in zip(measured[namespaces[namespace]], message.cmd.tolist(), strict=False):
                commanded[namespace][joint].append((time, value))
    if not (measured := {topic: joints for topic, joints in measured.items() if joints}):
        raise BadEpisodeError("its joint states hold no positions")
    return measured, commanded


def _measurement(joint: str, series: list[tuple[float, ...]], received: Floats, times: Floats) -> Floats:
    own_times, values, _ = np.array(series).T
    gap = np.diff(np.interp([*own_times, received[-1]], received, times)).max()
    if gap > MAX_GAP_S:
        raise BadEpisodeError(f"{joint} has a gap of {gap:.1f} s, over the limit of {MAX_GAP_S} s")
    return np.interp(received, own_times, values)


def _command(series: list[tuple[float, ...]] | None, measured: Floats, received: Floats) -> Floats:
    """The command in force after each frame; until there is one, the next measurement."""
    following = np.append(measured[1:], measured[-1])
    if not series:
        return following
    sent, values = np.array(series).T
    latest = np.searchsorted(sent, np.append(received[1:], 2 * received[-1] - received[-2])) - 1
    return np.where(latest >= 0, values[latest], following)


def _cameras(bag: Bag, received: Floats, source: DataSource) -> dict[str, Camera]:
    """Colour topics by their first telling word, raw before compressed; and those that the source names."""
    topics: dict[str, str] = {}
    for topic in sorted(topic for topic, kind in bag.types.items() if kind in _IMAGES):
        if topic in source.cameras.values():
            topics[topic] = topic
        elif not re.search("depth|infra", topic, re.IGNORECASE):
            words = re.sub(r"/(camera|color|rgb|compressed|image\w*)\b", "", topic).strip("/")
            topics.setdefault(words.split("/")[0] or "camera", topic)
    return {name: partial(_images, bag, topic, received, source.colours) for name, topic in topics.items()}


def _images(bag: Bag, topic: str, received: Floats, colours: Colours | None, frames: Sequence[int]) -> Iterator[Image]:
    """The last picture to arrive before each frame, or the first of all."""
    messages = bag.read([topic], received[frames[0]] - _MAX_IMAGE_AGE_S)
    current = upcoming = next(messages, None)
    for time in received[list(frames)]:
        while upcoming and upcoming[1] <= time:
            current, upcoming = upcoming, next(messages, None)
        if not current or abs(current[1] - time) > _MAX_IMAGE_AGE_S:
            raise ValueError(f"{topic} has no picture near {time - received[0]:.1f} s")
        yield to_rgb(image_messages.to_rgb(current[2], f"{topic} in {bag.path.name}"), colours)
