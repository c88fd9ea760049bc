"""Runs one episode of an environment without ROS, through the bridge's own Controller and on a simulated clock."""

import itertools
from dataclasses import dataclass, field, replace
from typing import Any

from r2a_ros.arrays import Floats
from r2a_ros.control.controller import Controller
from r2a_ros.errors import BadChunkError, BlindCameraError, ModelError, PlanningError
from r2a_ros.evaluation.methods import CORRECTED, PaperCorrection, policy_alone
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.messages import Chunk, Goal, Hold, Mode, PathQuery, Phase, Query, Reason, Source
from r2a_ros.method.components import Components
from r2a_ros.parameters import ControlSettings
from r2a_ros.pipeline.chain import Pipeline
from r2a_ros.pipeline.stage import failure
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.sim.environment import Environment


@dataclass
class Trace:
    """The command of each tick while the policy ran, and the ticks at which a new chunk took over."""

    commands: list[Floats] = field(default_factory=list)
    switches: list[int] = field(default_factory=list)


class EpisodeRunner:
    """Plays the parts of the five nodes. Only the `policy` method works without a model's components."""

    def __init__(self, environment: Environment, policy: Policy, components: Components | None = None) -> None:
        if components and components.fps != environment.robot.fps:
            raise ModelError(
                f"The model's demonstrations are at {components.fps:g} Hz and the simulation runs at "
                f"{environment.robot.fps:g} Hz. Use a model trained on simulated demonstrations."
            )
        self._environment, self._policy, self._components = environment, policy, components
        self._robot = environment.robot
        self._settings = ControlSettings(command_rate_hz=self._robot.fps)
        self.trace = Trace()

    def pipeline(self, method: str) -> Pipeline:
        """A new pipeline for the method of this name."""
        if method == "policy":
            return policy_alone(self._robot, self._policy)
        assert self._components
        return CORRECTED[method](self._components, self._policy)

    def run(self, trial: Trial) -> Outcome:
        """Runs until success, the time limit or a fault. A PolicyError is raised, not counted as failure."""
        environment, period_s = self._environment, self._settings.period_s
        instruction = environment.reset(trial.task, trial.seed, trial.shift, trial.strength)
        pipeline, self.trace = self.pipeline(trial.method), Trace()
        controller = Controller(self._robot, self._settings, self._robot.fps)
        command, frame = environment.state, environment.snapshot()
        self._measure(controller, 0.0)
        episode = controller.start(0.0, Goal.TASK, instruction, Mode.OFF if trial.method == "policy" else Mode.CORRECT)
        answer: Chunk | None = None
        for step in itertools.count():
            now = step * period_s
            if (step + trial.seed) % environment.camera_period == 0:
                frame = environment.snapshot()
            if answer and now >= answer.stamp + trial.delay_s * (answer.source is not Source.RECTIFIER) - 1e-6:
                if controller.phase is Phase.RUNNING:
                    self.trace.switches.append(len(self.trace.commands))
                controller.on_chunk(answer, now)
                answer = None
            self._measure(controller, now)
            tick = controller.tick(now)
            if tick.path_query:
                answer = _plan(pipeline, tick.path_query)
            if tick.query:
                if answer and tick.query.warm_up:
                    controller.on_chunk(answer, now)
                answer = self._answer(pipeline, tick.query, frame)
                if isinstance(pipeline.correction, PaperCorrection):
                    episode.query_period_s = pipeline.correction.query_period_s or self._settings.query_period_s
            if tick.command:
                command = tick.command.pose
            if controller.phase is Phase.RUNNING:
                self.trace.commands.append(command)
            environment.step(command)
            if environment.success:
                controller.hold(Hold(Reason.DONE, ""))
            if episode.hold:
                break
        assert episode.hold
        reason, seconds = episode.hold.reason, round(episode.elapsed_s, 2)
        how_far = "" if environment.success else environment.failure
        return Outcome(trial, not how_far, seconds, reason.value, episode.hold.detail, episode.starved_ticks, how_far)

    def _measure(self, controller: Controller, now: float) -> None:
        state = self._environment.state
        for arm in self._robot.arms:
            controller.watchdog.on_joints(arm.name, state[self._robot.state_index(arm.joints + arm.grippers)], now)

    def _answer(self, pipeline: Pipeline, query: Query, frame: Any) -> Chunk:
        """The chunk that the command loop waits for. A baseline without a correction stage answers in its place."""
        observation = Observation(query.states[-1], self._environment.render(frame), query.instruction)
        try:
            answers = pipeline.answer(query, observation)
        except (BlindCameraError, BadChunkError) as error:
            return failure(Source.POLICY, query, error)
        chunk = answers.corrected.chunk if answers.corrected else answers.proposed
        return chunk if query.mode is Mode.OFF else replace(chunk, source=Source.RETRIEVER)


def _plan(pipeline: Pipeline, query: PathQuery) -> Chunk:
    try:
        return pipeline.plan(query)
    except PlanningError as error:
        return failure(Source.RECTIFIER, query, error)
