"""The page for a recorded run: camera frames with the tool paths drawn in, over a timeline."""

import base64
import contextlib
import itertools
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from r2a_ros import topic_names
from r2a_ros.arrays import Floats
from r2a_ros.chunks import checked_actions
from r2a_ros.errors import DataError
from r2a_ros.messages import Phase, Source
from r2a_ros.policies.urls import STAND_INS
from r2a_ros.recording.bag import Bag, camera_topics
from r2a_ros.recording.chunks import read_chunks, stamp_key
from r2a_ros.recording.fields import to_rows, to_seconds
from r2a_ros.recording.image_messages import to_rgb
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import tool_positions
from r2a_ros.ui.page import page

MAX_FRAMES = 600
"""For each camera. A longer run shows fewer frames a second, so that the page stays small enough to open."""
FRAME_WIDTH = 480
PATH_POINTS = 12


def run_report(path: Path) -> str:
    """The page for a bag. The time between episodes is left out."""
    bag = Bag(path)
    configuration = bag.configuration()
    robot = configuration.rig.driven_robot
    times: list[float] = []
    steps: list[Any] = []
    first_s = next(bag.read([topic_names.CONTROL]))[1]
    for _, time_s, step in bag.read([topic_names.CONTROL]):
        if _under_way(step) or (steps and _under_way(steps[-1])):
            times.append(time_s)
            steps.append(step)
    if not steps:
        raise DataError(f"No episode ran while {path} was recorded, so there is nothing to show.")

    statuses, parameters = [step.status for step in steps], configuration.parameters
    queries = _queries(bag, robot, steps)
    mounts = np.array([arm.position for arm in robot.arms])
    reach = np.vstack([mounts, tool_positions(robot, np.array([step.pose for step in steps[::10]])).reshape(-1, 3)])
    policy = str(bag.report(Source.POLICY).settings.get("policy", "unknown") or "demo")
    lanes = {
        "gate": ([status.gate for status in statuses], 1),
        "R2A's share": ([status.share for status in statuses], 1),
        "progress": ([status.progress for status in statuses], 1),
        "confidence": ([status.confidence for status in statuses], 1),
        "latency, ms": ([round(1000 * status.latency_s) for status in statuses], 100),
        "retries": ([status.retries for status in statuses], 1),
        "clamps": ([status.clamps - statuses[0].clamps for status in statuses], 1),
    }
    data = {
        "title": f"Run {bag.path.resolve().name}",
        "about": f"{robot.name}{', simulated' * configuration.rig.simulated}; policy {policy}"
        f"{' (a stand-in)' * (policy in STAND_INS)}; model {configuration.model_hash[:12] or 'none'}; "
        f"R2A {configuration.version}",
        "rate_hz": parameters["command_rate_hz"],
        "time": np.round(np.subtract(times, first_s), 2).tolist(),
        "phase": [status.phase for status in statuses],
        "lanes": [
            {"name": name, "top": top, "values": np.round(values, 2).tolist()}
            for name, (values, top) in lanes.items()
            if np.isfinite(values).all()
        ],
        "episodes": _episodes(bag, statuses),
        "queries": queries,
        "cameras": [
            camera for item in camera_topics(bag, configuration.rig).items() if (camera := _camera(bag, *item, times))
        ],
        "mounts": mounts.tolist(),
        "plan": [*((reach.min(0) + reach.max(0))[:2] / 2), max(np.ptp(reach, axis=0)[:2].max(), 0.5)],
    }
    return page("run.html", data)


def _under_way(step: Any) -> bool:
    return bool(step.sent or step.status.phase not in (Phase.IDLE, Phase.FAULT))


def _episodes(bag: Bag, statuses: list[Any]) -> list[dict[str, Any]]:
    aligned: dict[int, set[str]] = defaultdict(set)
    for _, _, chunk in bag.read([topic_names.CHUNKS[Source.POLICY], topic_names.ALIGNED_CHUNK]):
        aligned[chunk.episode].update(chunk.aligned)
    episodes = []
    for _, group in itertools.groupby(enumerate(statuses), lambda item: item[1].episode):
        ticks = list(group)
        end, last = next((item for item in ticks if item[1].reason), ticks[-1])
        episodes.append(
            {
                "tick": ticks[0][0],
                "end": end,
                "instruction": last.instruction or "(a move to the start or park pose, or a release)",
                "mode": last.mode,
                "aligned": "; ".join(sorted(aligned[last.episode])) or "nothing",
                "seconds": round(last.elapsed_s, 1),
                "share": f"{last.share:.0%}" if np.isfinite(last.share) else "not recorded",
                "reason": last.reason,
                "detail": last.detail or "Replaced, or still running when the recording ended.",
            }
        )
    return episodes


def _queries(bag: Bag, robot: Robot, steps: list[Any]) -> list[dict[str, Any]]:
    """The three paths from each query on. `executed` is what was really commanded over the chunk's span."""
    ticks = {(step.status.episode, stamp_key(step.time)): tick for tick, step in enumerate(steps)}
    references = {
        (message.episode, stamp_key(to_seconds(message.stamp))): to_rows(message.reference, len(message.joint_names))
        for _, _, message in bag.read([topic_names.RETRIEVAL])
    }
    queries = []
    for (source, *key), chunk in read_chunks(bag).items():
        tick = ticks.get((chunk.episode, key[1]))
        if tick is None or source is Source.RETRIEVER or steps[tick].status.phase == Phase.WARMING_UP:
            continue
        with contextlib.suppress(DataError):  # A malformed chunk has no path; the timeline shows its hold.
            actions = checked_actions(chunk, robot)
            span = steps[tick : tick + 1 + round(len(actions) * chunk.period_s * steps[tick].status.rate_hz)]
            paths = {"executed": np.array([step.command for step in span if step.status.episode == chunk.episode])}
            paths["policy" if source is Source.POLICY else "reference"] = actions
            if (reference := references.get((chunk.episode, key[1]))) is not None:
                paths["reference"] = reference
            queries.append({"tick": tick} | {name: _tool_paths(robot, poses) for name, poses in paths.items()})
    return sorted(queries, key=lambda query: query["tick"])


def _tool_paths(robot: Robot, poses: Floats) -> list[Any]:
    picked = poses[np.linspace(0, len(poses) - 1, PATH_POINTS).astype(int)]
    return list(tool_positions(robot, picked).swapaxes(0, 1).round(4).tolist())


def _camera(bag: Bag, name: str, topic: str, times: list[float]) -> dict[str, Any] | None:
    """Frames by tick, and projections that are scaled to an image of width 1."""
    frames: list[dict[str, Any]] = []
    for _, time_s, message in bag.read([topic]):
        tick = bisect_left(times, time_s)
        due = not frames or tick - frames[-1]["tick"] >= len(times) / MAX_FRAMES
        if due and tick < len(times) and times[tick] - time_s < 0.3:
            picture = cv2.cvtColor(to_rgb(message, name), cv2.COLOR_RGB2BGR)
            scale = min(FRAME_WIDTH / picture.shape[1], 1)
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
            frames.append({"tick": tick, "image": f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"})
    projections = [
        {
            "tick": bisect_left(times, time_s),
            "matrix": (info.p.reshape(3, 4) * [[1], [1], [info.width]]).tolist(),
        }
        for _, time_s, info in bag.read([topic_names.projection(name)])
    ]
    return {"name": name, "frames": frames, "projections": projections} if frames else None
