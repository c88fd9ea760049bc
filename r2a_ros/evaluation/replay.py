"""Runs a recording through the pipeline and the command loop again, with no ROS, robot or policy.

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
from r2a_ros.chunks import checked_actions
from r2a_ros.control.controller import Controller
from r2a_ros.control.journal import repeat
from r2a_ros.errors import DataError, PlanningError
from r2a_ros.evaluation import TOLERANCE
from r2a_ros.evaluation.comparison import Comparison
from r2a_ros.evaluation.recorded_stages import RecordedStages
from r2a_ros.messages import Chunk, Mode, PathQuery, Query, Source
from r2a_ros.parameters import ControlSettings, select
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.policies.loading import load_rig_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.chunks import read_aligned_chunks, read_chunks, stamp_key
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
    rig = recording.configuration().rig
    with contextlib.ExitStack() as stack:
        other = load_rig_policy(policy, rig, policy_config, replaying=True) if policy else None
        if other:
            stack.callback(other.close)
        return _Replay(recording, RecordedStages(recording, model, other), tolerance).run()


class _Replay:
    def __init__(self, bag: Bag, stages: RecordedStages, tolerance: float) -> None:
        self._bag, self._configuration, self._stages = bag, bag.configuration(), stages
        self._robot = self._configuration.rig.driven_robot
        self._chunks, self._aligned_chunks = read_chunks(bag), read_aligned_chunks(bag)
        self._observations = bag.read([topic_names.OBSERVATION])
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
                if any(event.kind == "start" for event in step.events):
                    self._stages.restore(recorded_s)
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
        settings = select(ControlSettings, self._configuration.parameters)
        controller = Controller(self._robot, settings, self._configuration.fps, self._robot.cameras, list(Source))
        controller.safety_filter.place(np.array(step.command))
        controller.synchronizer.held = step.anchored
        held = zip(step.status.holding, self._robot.action_index(step.status.holding), strict=True)
        controller.synchronizer.grips.restore({name: (step.command[at], step.pose[at]) for name, at in held}, step.pose)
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
                path = self._stages.start.answer(query, self._stages.match(query))
            except PlanningError as error:
                return self._result.differ("rectifier", self._time_s, str(error))
            self._result.compare("rectifier", self._time_s, recorded.actions, path.actions)
        return None

    def _correct(self, query: Query) -> None:
        # In a run without R2A, a given model is compared with the chunk that was executed.
        without_r2a = self._configuration.parameters["mode"] == Mode.OFF
        correction = self._stages.correction if query.mode is not Mode.OFF or without_r2a else None
        if correction:
            correction.observe(query)
        if not (executed := self._find(Source.POLICY, query)):
            return
        proposed = self._aligned_chunks.get((query.episode, stamp_key(query.stamp)), executed)
        if self._stages.policy:
            proposed = self._infer(self._stages.policy, query, executed)
        recorded = executed if query.mode is Mode.OFF else self._find(Source.RETRIEVER, query)
        if correction and recorded:
            corrected = correction.answer(dataclasses.replace(proposed, match=self._stages.match(query))).chunk
            self._result.unbounded |= not correction.report.bounded
            self._result.compare("retriever", self._time_s, recorded.actions, corrected.actions)
            if corrected.verdict != recorded.verdict:
                detail = f"the verdict was {recorded.verdict!r}, and is {corrected.verdict!r}"
                self._result.differ("retriever", self._time_s, detail)

    def _infer(self, stage: PolicyStage, query: Query, executed: Chunk) -> Chunk:
        """Compares the other policy with the executed chunk, and returns its chunk to correct."""
        for _, _, message in self._observations:
            if (message.episode, stamp_key(to_seconds(message.stamp))) == (query.episode, stamp_key(query.stamp)):
                observation = Observation(message.state, observed_images(message), query.instruction)
                chunk = stage.answer(query, observation)
                self._result.compare("policy", self._time_s, executed.actions, chunk.actions)
                return (query.mode is Mode.SHADOW and stage.answer_aligned(query, observation, chunk)) or chunk
        raise DataError(f"{self._bag.path} lacks the observation at {self._time_s:.2f} s, so no policy can be tried.")
