"""Runs a recording through the corrector and the command loop again, with no ROS, robot or policy.

Each stage is given its recorded inputs, so a difference shows in the stage that caused it:

    def test_last_weeks_run():
        replay("runs/last_week").require_same()
"""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from r2a_ros import topic_names
from r2a_ros.arrays import Floats
from r2a_ros.chunks import checked_actions
from r2a_ros.config import share_path
from r2a_ros.control.controller import Controller
from r2a_ros.control.journal import repeat
from r2a_ros.errors import DataError, ModelError, PlanningError
from r2a_ros.evaluation import TOLERANCE
from r2a_ros.evaluation.comparison import Comparison
from r2a_ros.messages import Chunk, Mode, PathQuery, Query, Source
from r2a_ros.method.alignment.aligner import Aligner
from r2a_ros.method.corrector import Corrector
from r2a_ros.method.store.folder import Manifest, Model, read_model, read_version
from r2a_ros.parameters import ControlSettings, declarations
from r2a_ros.pipeline.correction import Follower, find_path
from r2a_ros.policies.loading import load_rig_policy
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.recording.bag import Bag, Configuration
from r2a_ros.recording.chunks import read_chunks, stamp_key
from r2a_ros.recording.fields import to_seconds
from r2a_ros.recording.image_messages import observed_images


def replay(
    bag: str | Path,
    model: str | Path | None = None,
    policy: str | None = None,
    policy_config: str | None = None,
    tolerance: float = TOLERANCE,
) -> Comparison:
    """Compares a recording with what today's code does. Raises R2AError if it cannot be replayed.

    With another `model` or `policy`, the comparison shows what that would have answered to the same
    observations. This is open-loop: the robot still moves as it did.
    """
    recording = Bag(bag)
    configuration = recording.configuration()
    robot = configuration.rig.driven_robot
    loaded = None
    if model or configuration.parameters["mode"] != Mode.OFF:
        manifest, loaded = read_model(model) if model else _recorded_model(configuration)
        manifest.require_robot(robot)
    with contextlib.ExitStack() as stack:
        other = (
            stack.enter_context(
                contextlib.closing(load_rig_policy(policy, configuration.rig, policy_config, replaying=True))
            )
            if policy
            else None
        )
        corrector = Corrector(loaded, robot, float(configuration.parameters.get("max_gate", 1))) if loaded else None
        aligner = Aligner(loaded) if loaded and policy and configuration.parameters["align"] else None
        return _Replay(recording, configuration, corrector, aligner, other, tolerance).run()


def _recorded_model(configuration: Configuration) -> tuple[Manifest, Model]:
    path = Path(str(configuration.parameters["model"]) or share_path("models", "aloha_sim"))
    try:
        return read_version(path, configuration.model_hash)
    except ModelError as error:
        raise ModelError(
            f"The run used model {configuration.model_hash[:12]}, which is no longer at {path}. Put its folder back "
            f"there, or give a folder with --model to replay with that folder's current model. {error}"
        ) from error


class _Replay:
    def __init__(
        self,
        bag: Bag,
        configuration: Configuration,
        corrector: Corrector | None,
        aligner: Aligner | None,
        policy: Policy | None,
        tolerance: float,
    ) -> None:
        self._bag, self._configuration, self._corrector, self._policy = bag, configuration, corrector, policy
        self._robot = configuration.rig.driven_robot
        if corrector and corrector.fps != configuration.fps:
            raise ModelError(f"The run's history is at {configuration.fps:g} Hz. Use a model trained at that rate.")
        self._chunks = read_chunks(bag)
        retry, end = (bool(configuration.parameters[name]) for name in ("retry", "auto_end"))
        self._follower, self._aligner = Follower(corrector, retry, end) if corrector else None, aligner
        self._observations = bag.read([topic_names.OBSERVATION])
        self._observation: Any = None
        self._result = Comparison(tolerance, self._robot.action + self._robot.base)
        self._time_s = 0.0

    def run(self) -> Comparison:
        controller, before, first_s = None, None, None
        for _, recorded_s, step in self._bag.read([topic_names.CONTROL]):
            first_s = recorded_s if first_s is None else first_s
            self._time_s = recorded_s - first_s
            if before is None or step.index != before.index + 1:
                controller = None  # Ticks are missing, so the loop's state is unknown until it is next at rest.
            elif controller is None and not before.sent and any(event.kind == "start" for event in step.events):
                controller = self._controller_after(before)
            before = step
            if controller:
                self._tick(controller, step)
            else:
                self._result.skipped_ticks += step.sent
        if not self._result.ticks:
            raise DataError(
                f"{self._bag.path} holds no episode from its start, which a replay needs. "
                "`r2a report` shows it, and replay.launch.py plays it."
            )
        return self._result

    def _controller_after(self, step: Any) -> Controller:
        given = self._configuration.parameters
        settings = ControlSettings(**{name: given[name] for name in given.keys() & declarations().parameters})
        controller = Controller(self._robot, settings, self._configuration.fps, self._robot.cameras, list(Source))
        controller.safety_filter.place(np.array(step.command))
        controller.synchronizer.held = step.anchored
        controller.watchdog.check_clock(step.time)
        return controller

    def _tick(self, controller: Controller, step: Any) -> None:
        for event in step.events:
            repeat(event, controller, self._require)
        watchdog = controller.watchdog
        watchdog.state, watchdog.pose, watchdog.input_times = step.state, step.pose, step.input_times.tolist()
        tick = controller.tick(step.time)
        self._result.ticks += 1
        self._result.seconds += controller.settings.period_s
        if tick.path_query:
            self._rectify(tick.path_query)
        if tick.query:
            self._correct(tick.query)
        if tick.command or step.sent:
            ours = np.append(controller.safety_filter.motion.pose, controller.safety_filter.base)
            self._result.compare("command", self._time_s, np.append(step.command, step.base)[None], ours[None])
        if controller.phase != step.status.phase:
            self._result.differ(
                "command", self._time_s, f"the phase was {step.status.phase}, and is {controller.phase.value}"
            )

    def _find(self, source: Source, query: Query | PathQuery) -> Chunk | None:
        """The recorded answer, if one came and was sound."""
        chunk = self._chunks.get((source, query.episode, stamp_key(query.stamp)))
        with contextlib.suppress(DataError):
            if chunk and not chunk.error:
                return dataclasses.replace(
                    chunk, actions=checked_actions(chunk, self._robot, source is Source.RECTIFIER)
                )
        return None

    def _require(self, source: Source, episode: int, stamp: float) -> Chunk:
        self._bag.require(topic_names.CHUNKS[source])
        if chunk := self._chunks.get((source, episode, stamp_key(stamp))):
            return chunk
        raise DataError(f"{self._bag.path} lacks the {source.value}'s chunk at {self._time_s:.2f} s. Record it again.")

    def _rectify(self, query: PathQuery) -> None:
        if recorded := self._find(Source.RECTIFIER, query):
            try:
                path = find_path(
                    self._robot,
                    self._configuration.fps,
                    self._corrector,
                    query.goal,
                    query.instruction,
                    query.state,
                    query.command,
                )
            except PlanningError as error:
                return self._result.differ("rectifier", self._time_s, str(error))
            self._result.compare("rectifier", self._time_s, recorded.actions, path)
        return None

    def _correct(self, query: Query) -> None:
        if self._follower:
            self._follower.observe(query.episode, query.warm_up, query.instruction, query.states, query.commands)
        if not (proposed := self._find(Source.POLICY, query)):
            return
        actions = proposed.actions
        if self._policy:
            actions = self._infer(self._policy, query)
            self._result.compare("policy", self._time_s, proposed.actions, actions)
        # In a run without R2A, a given model is compared with the chunk that was executed.
        recorded = proposed if query.mode is Mode.OFF else self._find(Source.RETRIEVER, query)
        wanted = query.mode is not Mode.OFF or self._configuration.parameters["mode"] == Mode.OFF
        if self._follower and recorded and wanted:
            corrected, _ = self._follower.correct(actions, proposed.period_s)
            self._result.compare("retriever", self._time_s, recorded.actions, corrected)
            if (verdict := self._follower.verdict.value if self._follower.verdict else "") != recorded.verdict:
                self._result.differ(
                    "retriever", self._time_s, f"the verdict was {recorded.verdict!r}, and is {verdict!r}"
                )

    def _infer(self, policy: Policy, query: Query) -> Floats:
        if query.warm_up or (self._observation and self._observation.warm_up):
            policy.reset()
            if self._aligner:
                self._aligner.reset(query.instruction)
        for _, _, observation in self._observations:
            stamp = to_seconds(observation.stamp)
            if (observation.episode, stamp_key(stamp)) == (query.episode, stamp_key(query.stamp)):
                self._observation = observation
                seen = Observation(observation.state, observed_images(observation), query.instruction)
                aligner = self._aligner if query.mode is Mode.CORRECT and not query.warm_up else None
                return policy.infer(aligner.align(seen) if aligner else seen)
        raise DataError(f"{self._bag.path} lacks the observation at {self._time_s:.2f} s, so no policy can be tried.")
