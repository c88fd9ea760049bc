"""The names, types and quality of service of the stack's own topics."""

from dataclasses import dataclass
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from r2a_msgs.msg import (
    ActionChunk,
    ControlStep,
    Heartbeat,
    History,
    Observation,
    PathRequest,
    Retrieval,
    Status,
)
from r2a_ros import topic_names
from r2a_ros.messages import Source


@dataclass(frozen=True)
class Topic:
    """A topic. A `latched` one keeps its last message, so that none is lost to a node that has just joined."""

    name: str
    type: Any
    latched: bool = True
    depth: int = 1

    @property
    def qos(self) -> QoSProfile:
        """Reliable, with a bounded queue."""
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.latched else DurabilityPolicy.VOLATILE
        return QoSProfile(depth=self.depth, durability=durability)


OBSERVATION = Topic(topic_names.OBSERVATION, Observation)
HISTORY = Topic("/r2a/history", History)
PATH_REQUEST = Topic("/r2a/path_request", PathRequest)
CHUNKS = {source: Topic(name, ActionChunk) for source, name in topic_names.CHUNKS.items()}
ALIGNED_CHUNK = Topic(topic_names.ALIGNED_CHUNK, ActionChunk)
REPORTS = {source: Topic(name, String) for source, name in topic_names.REPORTS.items()}
RETRIEVAL = Topic(topic_names.RETRIEVAL, Retrieval)
CONFIGURATION = Topic(topic_names.CONFIGURATION, String)
CONTROL = Topic(topic_names.CONTROL, ControlStep, latched=False, depth=100)
STATUS = Topic("/r2a/status", Status, latched=False)
HEARTBEAT = Topic("/r2a/heartbeat", Heartbeat, latched=False, depth=20)

REFUSE_TASK = "/r2a/refuse"
RUN_TASK = "/r2a/run_task"
PAUSE_REPLAY = "/replay/pause"
RESET_SCENE = "/sim/reset"

NODE_OF = {Source.POLICY: "vla_node", Source.RETRIEVER: "retriever_node", Source.RECTIFIER: "rectifier_node"}


def request_service(name: str) -> str:
    """The Trigger service for an operator's request, such as `stop`."""
    return f"/r2a/{name}"


def shown_image(camera: str) -> str:
    """The topic of a camera's image as the policy was given it."""
    return f"/r2a/view/{camera}/image"
