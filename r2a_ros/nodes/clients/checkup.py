"""Listens to a rig and questions its policy, for `r2a check`."""

import contextlib
import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy

from r2a_ros.arrays import Floats, Image
from r2a_ros.control.watchdog import Watchdog
from r2a_ros.errors import DataError, R2AError
from r2a_ros.launcher import preflight
from r2a_ros.launcher.preflight import Finding
from r2a_ros.launcher.setup import Setup, load_setup, policy_url
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.alignment.camera_monitor import blind_cameras
from r2a_ros.nodes.clients.stack import StackClient
from r2a_ros.nodes.drivers import load_driver
from r2a_ros.nodes.drivers.sensors import Sensors
from r2a_ros.parameters import ControlSettings, LaunchArguments
from r2a_ros.policies.loading import load_rig_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.recording.image_messages import to_rgb
from r2a_ros.robot.rig import Rig, load_rig

DISCOVERY_S = 5.0
LISTEN_S = 2.0


def check_up(client: StackClient, values: LaunchArguments, instruction: str | None, out: Path) -> Iterator[Finding]:
    """Every finding, going on past each problem as far as it allows."""
    try:
        setup = load_setup(values)
        if setup.manifest:
            yield Finding(
                "ok", f"The model fits {setup.rig.robot.name}, and knows {list(setup.manifest.instructions)}."
            )
    except R2AError as error:
        setup = Setup(load_rig(values.robot), None, None)
        yield Finding("FAIL", str(error))
    rig, manifest, settings = setup.rig, setup.manifest, values

    client.node.set_parameters([Parameter("use_sim_time", value=rig.simulated)])

    def now() -> float:
        return float(client.node.get_clock().now().nanoseconds * 1e-9)

    driver = load_driver(rig)
    watchdog = Watchdog(rig.robot, settings, list(rig.cameras), [])
    with contextlib.closing(Sensors(client.node, driver, watchdog, now)) as sensors:
        client.wait(lambda: now() and all(sensors.received.values()), DISCOVERY_S)
        sensors.received.clear()
        began = now()
        distinct: dict[str, set[int]] = {name: set() for name in rig.cameras}
        client.wait(lambda: _note_pictures(sensors, distinct), LISTEN_S)
        yield from _check_topics(client, rig, settings, sensors, watchdog, began, now())
    if rival := driver.rival(client.node):
        yield Finding("FAIL", rival)

    pictures: dict[str, Image] = {}
    for name, message in sensors.images.items():
        try:
            pictures[name] = to_rgb(message, name)
        except DataError as error:
            yield Finding("FAIL", str(error))
    references = Aligner.load(setup.model).references if setup.model else {}
    for problem in blind_cameras(pictures, references):
        yield Finding("FAIL", problem)
    for name, camera in rig.cameras.items():
        # A real sensor's noise makes every picture differ, even of a still scene. A simulation has none.
        if not rig.simulated and sensors.received[camera.topic] > 2 and len(distinct[name]) == 1:
            yield Finding("FAIL", f"{name} repeats one picture under new stamps. Restart its driver.")
    state, measured = watchdog.state, all(map(math.isfinite, watchdog.joint_times.values()))
    if measured and manifest:
        yield from preflight.check_grippers(
            rig.robot, state, np.array(manifest.state_min), np.array(manifest.state_max)
        )
        yield from preflight.check_start(rig.robot, state, np.array(manifest.start_min), np.array(manifest.start_max))
    elif measured:
        yield from preflight.check_start(rig.robot, state, *[preflight.usual_start(rig.robot, state)] * 2)
    if measured and len(pictures) == len(rig.cameras):
        instruction = instruction or (manifest.instructions[0] if manifest else "do the task")
        try:
            yield from _check_policy(setup, values, Observation(state.astype(np.float32), pictures, instruction), out)
        except R2AError as error:
            yield Finding("FAIL", str(error))
    else:
        yield Finding(
            "warn",
            "The policy was not tried, as it needs every arm and camera. Fix those and run this again.",
        )


def _note_pictures(sensors: Sensors, distinct: dict[str, set[int]]) -> None:
    """Adds each camera's latest picture to its set of checksums, until that has two."""
    for name, message in sensors.images.items():
        if len(distinct[name]) < 2:
            distinct[name].add(zlib.crc32(message.data))


def _check_topics(
    client: StackClient,
    rig: Rig,
    settings: ControlSettings,
    sensors: Sensors,
    watchdog: Watchdog,
    began: float,
    now: float,
) -> Iterator[Finding]:
    inputs = [(topic, "JointState", False, at, settings.joint_timeout_s) for topic, at in sensors.state_times.items()]
    for name, camera in rig.cameras.items():
        kind = "CompressedImage" if camera.compressed else "Image"
        inputs.append((camera.topic, kind, camera.reliable, watchdog.image_times[name], settings.image_timeout_s))
    for topic, kind, reliable, at, limit_s in inputs:
        publishers = client.node.get_publishers_info_by_topic(topic)
        rate_hz = sensors.received[topic] / max(now - began, 1e-3)
        if not publishers:
            alike = [name for name, types in client.node.get_topic_names_and_types() if types[0].endswith(f"/{kind}")]
            others = ", ".join(name for name in alike if client.node.count_publishers(name)) or "none"
            problem = (
                f"Nothing publishes {topic}. Start its driver, or name another in the rig. {kind} topics: {others}."
            )
        elif not (published := publishers[0].topic_type).endswith(f"/{kind}"):
            problem = f"{topic} carries {published}, not {kind}. Correct the topic or `compressed` in the rig."
        elif reliable and publishers[0].qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT:
            problem = f"{topic} is published best-effort. Set `reliable: false` for this camera in the rig."
        elif len(publishers) > 1:
            problem = f"{topic} has {len(publishers)} publishers. Stop all but the robot's own driver."
        elif rate_hz < 1.5 / limit_s:
            problem = f"{topic} comes at {rate_hz:.1f} Hz, and a gap of {limit_s:g} s causes a hold. Raise its rate."
        elif now - at > limit_s:
            problem = f"{topic}'s stamps are {now - at:.2f} s old. Check its driver, and that machine's clock."
        else:
            problem = ""
        problem = sensors.problems.get(topic, problem)
        matched = ", with its joints matched by name" if kind == "JointState" else ""
        yield (Finding("FAIL", problem) if problem else Finding("ok", f"{topic} comes at {rate_hz:.0f} Hz{matched}."))
    for problem in watchdog.implausible.values():
        if problem:
            yield Finding("FAIL", f"An arm's joint states are of no use.{problem}")


def _check_policy(setup: Setup, values: LaunchArguments, observation: Observation, out: Path) -> Iterator[Finding]:
    robot = setup.rig.driven_robot
    policy = load_rig_policy(policy_url(values, setup.rig), setup.rig, values.policy_config)
    with contextlib.closing(policy):
        out.mkdir(parents=True, exist_ok=True)
        for name, picture in policy.translator.observation_to_policy(observation).images.items():
            _, encoded = cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))
            (out / f"{name.replace('/', '_')}.png").write_bytes(encoded.tobytes())
        yield Finding("ok", f"The images that the policy is sent are in {out}. Look at their colours and framing.")

        def infer() -> Floats:
            return policy.infer(observation)

        fps = values.policy_rate_hz or setup.fps
        yield from preflight.check_policy(robot, observation.state, infer, fps, values.reply_timeout_s)
