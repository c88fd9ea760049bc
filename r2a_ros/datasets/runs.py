"""Reads the episodes in the bridge's own recordings as demonstrations."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from r2a_ros import topic_names
from r2a_ros.arrays import Floats
from r2a_ros.datasets.recording import BadEpisodeError, Camera, Recording, Skipped, attempt
from r2a_ros.messages import Phase, Reason
from r2a_ros.recording.bag import Bag, camera_topics
from r2a_ros.recording.configuration import Configuration

Cameras = Callable[[str, Floats], Camera]
"""Makes the camera for a topic, given the time when each frame was recorded."""


def read_run(bag: Bag, name: str, camera: Cameras) -> Iterator[Recording | Skipped]:
    """Each task, from the policy's first step on. One that was not reported done is marked as failed."""
    configuration = bag.configuration()
    episodes: dict[int, list[tuple[float, Any]]] = {}
    done: set[int] = set()
    for _, time_s, step in bag.read([topic_names.CONTROL]):
        status = step.status
        if status.phase == Phase.RUNNING and step.sent:
            episodes.setdefault(status.episode, []).append((time_s, step))
        elif status.reason == Reason.DONE:
            done.add(status.episode)
    for number, (episode, steps) in enumerate(episodes.items()):
        own = f"{name}/episode_{number}"
        yield attempt(own, _episode, bag, configuration, own, steps, episode not in done, camera)


def _episode(
    bag: Bag, configuration: Configuration, name: str, steps: list[tuple[float, Any]], failed: bool, camera: Cameras
) -> Recording:
    if steps[0][1].status.dry_run:
        raise BadEpisodeError("it is a dry run, in which the robot did not follow the commands")
    robot, parameters = configuration.rig.robot, configuration.parameters
    received = np.array([time_s for time_s, _ in steps])
    return Recording(
        name,
        "rosbag2",
        np.array([step.state for _, step in steps], np.float32),
        np.array([step.command for _, step in steps], np.float32),
        robot.state,
        robot.action,
        instruction=steps[0][1].status.instruction,
        # Counting ticks leaves out pauses, and a run at reduced speed comes back at full speed.
        times=np.arange(len(steps)) * float(parameters["speed"]) / float(parameters["command_rate_hz"]),
        cameras={key: camera(topic, received) for key, topic in camera_topics(bag, configuration.rig).items()},
        failed=failed,
    )
