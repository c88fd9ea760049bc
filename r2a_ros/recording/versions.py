"""The message definitions of every recording format, and the migration of older recordings to the newest."""

import math
from functools import cache
from typing import Any

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from r2a_ros.config import share_path
from r2a_ros.messages import Source
from r2a_ros.recording.configuration import FORMAT_VERSION, Configuration, StageReport

_ADDED: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        "ActionChunk": {"task_probabilities": (), "familiarity": 0.0, "task": ""},
        "History": {"mode": ""},
        "Heartbeat": {"model": ""},
        "PathRequest": {"command": ()},
        "Retrieval": {"share": math.nan},
        "Status": {"share": math.nan, "holding": ()},
    }
}
"""The fields that each format added to r2a_msgs, with what stands for them in older recordings."""

_INTERBOTIX = {
    "interbotix_xs_msgs/msg/JointGroupCommand": "string name\nfloat32[] cmd",
    "interbotix_xs_msgs/msg/JointSingleCommand": "string name\nfloat32 cmd",
}


@cache
def _absent(name: str, version: int) -> dict[str, Any]:
    later = (added.get(name, {}) for number, added in _ADDED.items() if number > version)
    return {field: value for fields in later for field, value in fields.items()}


@cache
def typestore(version: int = FORMAT_VERSION) -> Typestore:
    """The standard messages, ours, and the Interbotix commands. Humble's SQLite bags carry no definitions."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    for name, definition in _INTERBOTIX.items():
        store.register(get_types_from_msg(definition, name))
    for file in share_path("r2a_msgs", "msg").glob("*.msg"):
        ((name, (constants, fields)),) = get_types_from_msg(file.read_text(), f"r2a_msgs/msg/{file.stem}").items()
        store.register({name: (constants, [each for each in fields if each[0] not in _absent(file.stem, version)])})
    return store


def migrate(message: Any, version: int) -> Any:
    """One of our messages from a recording of that format, with today's fields."""
    name = message.__msgtype__.rpartition("/")[2]
    vars(message).update(_absent(name, version))
    if name == "ControlStep":
        migrate(message.status, version)
    return message


def stage_reports(configuration: Configuration) -> dict[Source, StageReport]:
    """The reports for a recording of format 1, whose bridge kept a copy of the stages' settings."""
    given = configuration.parameters
    names = {
        Source.POLICY: ("policy", "policy_config", "policy_rate_hz", "align"),
        Source.RETRIEVER: ("retry", "auto_end"),
        Source.RECTIFIER: (),
    }
    return {
        source: StageReport(
            model=str(given["model"]),
            model_hash="" if given["mode"] == "off" else configuration.model_hash,
            settings={name: given[name] for name in own},
            bounded=False,
        )
        for source, own in names.items()
    }
