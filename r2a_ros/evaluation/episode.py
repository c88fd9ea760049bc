"""Runs one simulated episode without ROS, through the bridge's own Controller and on a simulated clock."""

import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import checked_actions
from r2a_ros.control.controller import Controller
from r2a_ros.errors import BlindCameraError, DataError, ModelError, PlanningError
from r2a_ros.evaluation.methods import CORRECTED, Method, Parts
from r2a_ros.evaluation.trials import Outcome, Trial
from r2a_ros.messages import Chunk, Goal, Hold, Mode, PathQuery, Phase, Query, Reason, Source
from r2a_ros.method.alignment.camera_monitor import CameraMonitor
from r2a_ros.parameters import ControlSettings
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.sim.simulation import Simulation

CAMERA_PERIOD = 5
"""Steps between camera frames, as from the simulation's node. The policy sees the latest frame."""


@dataclass
class Trace:
    """The command of each tick while the policy ran, and the ticks at which a new chunk took over."""

    commands: list[Floats] = field(default_factory=list)
    switches: list[int] = field(default_factory=list)


class EpisodeRunner:
    """Plays the parts of the five nodes. Only the `policy` method works without a model's parts."""

    def __init__(self, simulation: Simulation, policy: Policy, parts: Parts | None = None) -> None:
        if parts and parts.corrector.fps != simulation.robot.fps:
            raise ModelError(
                f"The model's demonstrations are at {parts.corrector.fps:g} Hz and the simulation runs at "
                f"{simulation.robot.fps:g} Hz. Use a model trained on simulated demonstrations."
            )
        self._simulation, self._policy, self._parts = simulation, policy, parts
        self._robot = simulation.robot
        self._settings = ControlSettings(command_rate_hz=self._robot.fps)
        self._warm_up, self.trace = False, Trace()

    def run(self, trial: Trial) -> Outcome:
        """Runs until success, the time limit or a fault. A PolicyError is raised, not counted as failure."""
        simulation, period_s = self._simulation, self._settings.period_s
        instruction = simulation.reset(trial.task, trial.seed, trial.shift, trial.strength)
        method = Method()
        if trial.method != "policy":
            assert self._parts
            method = CORRECTED[trial.method](self._parts)
        self._warm_up, self.trace = False, Trace()
        references = self._parts.aligner.references if self._parts and method.mode is not Mode.OFF else {}
        self._monitor = CameraMonitor(self._robot, references, self._settings.image_timeout_s)

        controller = Controller(self._robot, self._settings, self._robot.fps)
        command, frame = simulation.state, simulation.snapshot()
        self._measure(controller, 0.0)
        episode = controller.start(0.0, Goal.TASK, instruction, method.mode)
        answer: Chunk | None = None
        for step in itertools.count():
            now = step * period_s
            if (step + trial.seed) % CAMERA_PERIOD == 0:
                frame = simulation.snapshot()
            if answer and now >= answer.stamp + trial.delay_s * (answer.source is not Source.RECTIFIER) - 1e-6:
                if controller.phase is Phase.RUNNING:
                    self.trace.switches.append(len(self.trace.commands))
                controller.on_chunk(answer, now)
                answer = None
            self._measure(controller, now)
            tick = controller.tick(now)
            if tick.path_query:
                answer = self._find_path(tick.path_query, method)
            if tick.query:
                if answer and tick.query.warm_up:
                    controller.on_chunk(answer, now)
                answer = self._answer(tick.query, frame, method)
                episode.query_period_s = method.query_period_s or self._settings.query_period_s
            if tick.command:
                command = tick.command.pose
            if controller.phase is Phase.RUNNING:
                self.trace.commands.append(command)
            simulation.step(command)
            if simulation.success:
                controller.hold(Hold(Reason.DONE, ""))
            if episode.hold:
                break
        assert episode.hold
        reason, seconds = episode.hold.reason, round(episode.elapsed_s, 2)
        failure = "" if simulation.success else simulation.failure
        return Outcome(trial, not failure, seconds, reason.value, episode.hold.detail, episode.starved_ticks, failure)

    def _measure(self, controller: Controller, now: float) -> None:
        state = self._simulation.state
        for arm in self._robot.arms:
            controller.watchdog.on_joints(arm.name, state[self._robot.state_index(arm.joints + arm.grippers)], now)

    def _answer(self, query: Query, frame: Floats, method: Method) -> Chunk:
        """What the policy's node, and after it the retriever's, would answer."""
        if self._warm_up != query.warm_up:
            self._policy.reset()
            self._warm_up = query.warm_up
        observation = Observation(query.states[-1], self._simulation.render(frame), query.instruction)
        try:
            self._monitor.check(query.stamp, observation.state, observation.images)
        except BlindCameraError as error:
            return replace(self._chunk(query, Source.POLICY, np.empty((0, 0)), str(error)), verdict=Reason.BLIND_CAMERA)
        proposed = self._chunk(query, Source.POLICY, self._policy.infer(method.show(query, observation)))
        try:
            checked_actions(proposed, self._robot)
        except DataError:
            return proposed  # The command loop refuses it.
        actions = method.correct(query, proposed.actions)
        chunk = self._chunk(query, Source.POLICY if method.mode is Mode.OFF else Source.RETRIEVER, actions)
        return replace(chunk, verdict=method.verdict or "")

    def _find_path(self, query: PathQuery, method: Method) -> Chunk:
        """What the rectifier's node would answer."""
        try:
            return self._chunk(query, Source.RECTIFIER, method.find_path(query))
        except PlanningError as error:
            return self._chunk(query, Source.RECTIFIER, np.empty((0, 0)), str(error))

    def _chunk(self, query: Query | PathQuery, source: Source, actions: Floats, error: str = "") -> Chunk:
        names = (self._robot.action + self._robot.base)[: actions.shape[1]]
        return Chunk(query.episode, query.stamp, source, actions, self._settings.period_s, names, error)
