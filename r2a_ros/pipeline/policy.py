"""The policy stage: checks the cameras, matches the instruction, aligns the observation and asks the policy."""

from collections.abc import Callable
from dataclasses import replace

from r2a_ros.chunks import checked_actions
from r2a_ros.messages import Chunk, Match, Mode, Query, Source
from r2a_ros.method.alignment.camera_monitor import CameraMonitor
from r2a_ros.method.components import Components
from r2a_ros.parameters import PolicySettings
from r2a_ros.pipeline.stage import Stage
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.robot.description import Robot
from r2a_ros.robot.ranges import PlausibleRange


class PolicyStage(Stage):
    """Turns observations into the policy's chunks. `shown` is the observation that the policy was last given.

    Without `watch_cameras`, any image passes. That is for clients that send black for a camera which they lack.
    """

    source = Source.POLICY

    def __init__(
        self,
        robot: Robot,
        components: Components | None,
        policy: Policy,
        settings: PolicySettings,
        watch_cameras: bool = True,
    ) -> None:
        super().__init__(robot, components, settings)
        self.period_s = 1 / (settings.policy_rate_hz or self.fps)
        self.shown: Observation | None = None
        self._policy, self._watch_cameras, self._image_timeout_s = policy, watch_cameras, settings.image_timeout_s
        self._aligner = components.aligner.fork() if components and settings.align else None
        self._plausible = components.plausible if components else PlausibleRange(robot)
        self._matched: tuple[str, Match] | None = None

    def match(self, instruction: str) -> Match | None:
        """How the instruction compares with the model's tasks. This is the one place where the pipeline asks."""
        if self.components and not (self._matched and self._matched[0] == instruction):
            self._matched = instruction, self.components.matcher.match(instruction)
        return self._matched[1] if self._matched else None

    def answer(self, query: Query, observation: Observation) -> Chunk:
        """The chunk to execute, or in `correct` mode to correct. Only in that mode is the observation aligned.

        Raises BlindCameraError, PolicyError, BadChunkError, or ModelError for a missing language model.
        """
        self._follow(query)
        if self._watch_cameras:
            self._monitor.check(query.stamp, observation.state, observation.images)
        if query.mode is Mode.CORRECT:
            return self._infer(query, *self._align(query, observation))
        return self._infer(query, observation, ())

    def answer_aligned(
        self, query: Query, observation: Observation, executed: Chunk, has_time: Callable[[], bool] = lambda: True
    ) -> Chunk | None:
        """In shadow mode, after `answer` gave `executed`: the chunk that `correct` mode would have corrected.

        That takes a second call if alignment changes anything, and there is none unless `has_time` allows it.
        """
        aligned, adjusted = self._align(query, observation)
        if not adjusted:
            return executed
        return self._infer(query, aligned, adjusted) if has_time() else None

    def _reset(self, query: Query) -> None:
        self._match = None if query.mode is Mode.OFF else self.match(query.instruction)
        self._policy.reset()
        references = self.components.aligner.references if self.components else {}
        self._monitor = CameraMonitor(self.robot, references, self._image_timeout_s)
        if self._aligner and self._match:
            self._aligner.reset(query.instruction, self._match)

    def _align(self, query: Query, observation: Observation) -> tuple[Observation, tuple[str, ...]]:
        """The aligned observation, and what was undone in it. A warm-up's arms may not be at the start yet."""
        if self._aligner is None or query.warm_up:
            return observation, ()
        return self._aligner.align(observation), tuple(self._aligner.adjusted)

    def _infer(self, query: Query, observation: Observation, adjusted: tuple[str, ...]) -> Chunk:
        self.shown = observation
        chunk = self._chunk(query, self._policy.infer(observation), self.period_s)
        checked_actions(chunk, self.robot, plausible=self._plausible)
        return replace(chunk, match=self._match, aligned=adjusted)
