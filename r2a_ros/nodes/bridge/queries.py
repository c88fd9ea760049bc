"""Publishes the command loop's queries, and hands the answers back to it."""

import contextlib
import functools
from collections.abc import Callable

from sensor_msgs.msg import CompressedImage

from r2a_msgs.msg import ActionChunk, History, Observation, PathRequest
from r2a_ros.control.controller import Controller
from r2a_ros.errors import DataError
from r2a_ros.launcher.network import network
from r2a_ros.messages import Mode, Query, Source, Tick
from r2a_ros.nodes import topics
from r2a_ros.nodes.bridge.recorder import Recorder
from r2a_ros.nodes.conversions import to_field, to_stamp
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.nodes.images import compact
from r2a_ros.nodes.lifecycle import StackNode
from r2a_ros.nodes.worker import Worker
from r2a_ros.recording.fields import to_chunk


class Queries:
    """Images are compressed and sent on a worker thread, so that no command waits for them."""

    def __init__(
        self, node: StackNode, controller: Controller, sensors: Sensors, recorder: Recorder, now: Callable[[], float]
    ) -> None:
        self._controller, self._sensors, self._recorder, self._now = controller, sensors, recorder, now
        self._compress = network() == "lab"
        self._observations = node.publisher(topics.OBSERVATION)
        self._histories = node.publisher(topics.HISTORY)
        self._path_requests = node.publisher(topics.PATH_REQUEST)
        self._worker = Worker()
        node.resources.callback(self._worker.close)
        for source, topic in topics.CHUNKS.items():
            node.subscribe(topic, functools.partial(self._on_chunk, source))
        node.subscribe(topics.ALIGNED_CHUNK, functools.partial(recorder.add, topics.ALIGNED_CHUNK.name))

    def send(self, tick: Tick) -> None:
        """Publishes whatever the tick asks."""
        if path := tick.path_query:
            request = PathRequest(episode=path.episode, stamp=to_stamp(path.stamp), instruction=path.instruction)
            request.goal, request.state = path.goal.value, to_field(path.state)
            request.command = to_field(path.command)
            self._path_requests.publish(request)
        if query := tick.query:
            self._send_query(query)

    def _on_chunk(self, source: Source, message: ActionChunk) -> None:
        self._recorder.add(topics.CHUNKS[source].name, message)
        self._controller.on_chunk(to_chunk(message, source), self._now())

    def _send_query(self, query: Query) -> None:
        common = {
            "episode": query.episode,
            "stamp": to_stamp(query.stamp),
            "instruction": query.instruction,
            "mode": query.mode.value,
            "warm_up": query.warm_up,
        }
        names = self._controller.robot.state
        observation = Observation(**common, joint_names=names, state=to_field(query.states[-1]))
        for name, image in self._sensors.images.items():
            compressed = isinstance(image, CompressedImage)
            (observation.compressed_image_names if compressed else observation.image_names).append(name)
            (observation.compressed_images if compressed else observation.images).append(image)
        self._worker.submit(functools.partial(self._publish, observation))
        self._recorder.add(topics.OBSERVATION.name, observation, has_pictures=True)
        if query.mode is not Mode.OFF:
            self._histories.publish(History(**common, states=to_field(query.states), commands=to_field(query.commands)))

    def _publish(self, observation: Observation) -> None:
        # An image that cannot be decoded goes as it is, and vla_node reports why.
        with contextlib.suppress(DataError):
            observation = compact(observation) if self._compress else observation
        self._observations.publish(observation)
