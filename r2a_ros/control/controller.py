"""The command loop that live runs and evaluation share. It knows no ROS, no network and no clock.

Feed it measurements through `watchdog`, answers through `on_chunk`, and call `tick` once a period:

    controller = Controller(robot, ControlSettings(), history_fps=50)
    controller.watchdog.on_joints("left", state[:7], now)  # for each arm, before `start` and every tick
    episode = controller.start(now, Goal.TASK, "put the banana in the pot", Mode.CORRECT)
    while episode.hold is None:
        tick = controller.tick(now)  # send tick.command; answer tick.query and tick.path_query
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from r2a_ros.chunks import checked_actions
from r2a_ros.control.episode import Episode, needed_sources
from r2a_ros.control.interpolator import ChunkInterpolator
from r2a_ros.control.safety_filter import SafetyFilter
from r2a_ros.control.synchronizer import CommandSynchronizer
from r2a_ros.control.watchdog import Watchdog
from r2a_ros.errors import DataError, RobotError
from r2a_ros.messages import EXACT_FAILURES, VERDICTS, Chunk, Command, Goal, Hold, Mode, Phase, Reason, Source, Tick
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.description import Robot

BLOCKED_S = 1.5
"""How long the policy may steer into a collision before the episode ends."""
ARRIVAL_S = (0.1, 1.0)
"""How long the arms settle at the end of a path, at least and at most."""
RELEASE_S = 0.5


class Controller:
    """Owns the episode, and turns chunks into safe commands.

    `cameras` and `sources` are the ones whose images and heartbeats are watched. `fault` stays set, and
    refuses all motion, until `reset`. `last_hold` is why the robot last stopped.
    """

    def __init__(
        self,
        robot: Robot,
        settings: ControlSettings,
        history_fps: float,
        cameras: Sequence[str] = (),
        sources: Sequence[Source] = (),
        first_episode: int = 1,
    ) -> None:
        self.robot, self.settings = robot, settings
        self.watchdog = Watchdog(robot, settings, cameras, sources)
        self.safety_filter = SafetyFilter(robot, settings)
        self.synchronizer = CommandSynchronizer(robot, self.safety_filter, settings.period_s)
        self.episode: Episode | None = None
        self.fault: Hold | None = None
        self.last_hold: Hold | None = None
        self.uses_base = False
        self._interpolator = ChunkInterpolator(robot, settings.period_s, settings.speed)
        self._history_fps, self.next_episode = history_fps, first_episode
        self._sending = False
        self._blocked_s = self._resting_s = 0.0

    @property
    def phase(self) -> Phase:
        """What the loop is doing."""
        if self.episode is None:
            return Phase.FAULT if self.fault else Phase.IDLE
        return Phase.PAUSED if self.episode.paused else self.episode.phase

    @property
    def moving(self) -> bool:
        """Whether commands are still being sent, as they are while braking after an episode."""
        return self._sending

    @property
    def awaits_confirmation(self) -> bool:
        """Whether the last task ended by itself, and may still be reported done."""
        return self.last_hold is not None and self.last_hold.reason in VERDICTS

    def obstacle(self, now: float, goal: Goal, mode: Mode) -> str:
        """Why such an episode cannot start now, or an empty string."""
        if self.fault:
            return f"{self.fault.detail} When it is safe, run `r2a robot reset`."
        lack = self.watchdog.check_inputs(now, goal is Goal.TASK, needed_sources(goal, mode))
        return lack.detail if lack else ""

    def start(
        self, now: float, goal: Goal, instruction: str, mode: Mode, timeout_s: float = 0.0, holding: bool = False
    ) -> Episode:
        """Starts an episode in place of any that is running. Raises RobotError if it cannot.

        A policy would open a gripper that holds something, so a task starts then only if `holding` allows it.
        """
        if obstacle := self.obstacle(now, goal, mode):
            raise RobotError(obstacle)
        if goal is Goal.TASK and not holding and (held := self.synchronizer.grips.held):
            raise RobotError(
                f"Something is held in {' and '.join(held)}, and a new task could drop it. Take hold of it and run "
                "`r2a robot release`. If the task is meant to begin with it, give `r2a run` --holding."
            )
        self.hold(Hold(Reason.REPLACED, "Another request took its place."))
        timeout_s = timeout_s or self.settings.episode_timeout_s / self.settings.speed
        self.episode = Episode(self.next_episode, goal, instruction, mode, timeout_s, self.settings, self._history_fps)
        self.next_episode += 1
        self.last_hold, self._blocked_s = None, 0.0
        self.synchronizer.settle(False)
        return self.episode

    def hold(self, hold: Hold) -> None:
        """Ends the episode: the arms brake, the grippers stay as they are and the base stops."""
        confirms = hold.reason is Reason.DONE and self.awaits_confirmation
        if self.fault or not (self.episode or hold.reason.is_fault or confirms):
            return
        if self.episode:
            self.episode.hold, self.episode = hold, None
            self._interpolator.clear()
            self.synchronizer.settle(hold.reason is not Reason.STALE_JOINTS)
        self.fault = hold if hold.reason.is_fault else None
        self.last_hold = hold

    def pause(self, paused: bool) -> None:
        """Slows to a hold that keeps the episode, or resumes from a fresh observation."""
        if self.episode is None:
            raise RobotError("No episode is running. Start one with `r2a run`.")
        if self.episode.paused and not paused:
            self.episode.enter(self.episode.phase)
            self._interpolator.clear()
        self.episode.paused = paused

    def reset(self) -> None:
        """Clears a fault. Nothing moves until the next request."""
        if self.fault:
            self.fault = self.last_hold = None

    def on_chunk(self, chunk: Chunk, now: float) -> None:
        """Takes an answer. One to anything but the pending query, as from an earlier episode, is discarded."""
        episode = self.episode
        if not (episode and episode.pending and chunk.episode == episode.number):
            return None
        pending, executed = episode.pending, chunk.source is episode.executed_source
        if abs(chunk.stamp - pending.stamp) >= 1e-4:
            return None
        if chunk.source is Source.RECTIFIER and episode.phase is Phase.WARMING_UP:
            episode.rectifier_is_warm = True  # Even by an error, which the request that counts will repeat.
            return episode.end_warm_up() if pending.awaits is Source.RECTIFIER else None
        if not (executed or chunk.source is pending.awaits):
            return None
        if chunk.error:
            exact = chunk.verdict in EXACT_FAILURES.values()
            return self.hold(Hold(Reason(chunk.verdict) if exact else Reason.failure_of(chunk.source), chunk.error))
        try:
            actions = checked_actions(chunk, self.robot, may_be_empty=chunk.source is Source.RECTIFIER)
        except DataError as error:
            return self.hold(Hold(Reason.BAD_CHUNK, str(error)))
        self.uses_base |= actions.shape[1] > len(self.robot.action)
        if not executed:
            pending.awaits = episode.executed_source
        elif episode.phase is Phase.WARMING_UP:
            episode.end_warm_up()
        elif not len(actions):
            self._arrive(episode)
        elif chunk.verdict in VERDICTS:
            self.hold(Hold(Reason(chunk.verdict), VERDICTS[Reason(chunk.verdict)]))
        else:
            episode.pending, episode.has_chunk = None, True
            if episode.phase is Phase.RUNNING:
                episode.latencies_s.append(now - pending.stamp)
            if not episode.paused:
                self._interpolator.place(actions, chunk.period_s, pending.start, self.safety_filter.motion)
        return None

    def tick(self, now: float) -> Tick:
        """Advances by one period."""
        jump = self.watchdog.check_clock(now)
        if self.episode and (hold := jump or self._check(self.episode, now)):
            self.hold(hold)
        if jump:  # Time has been lost, and with it the robot may have moved.
            self.synchronizer.held = False
        if not self._sending:
            self.synchronizer.grips.observe(self.watchdog.pose)
        between_chunks = self.episode is not None and self.episode.has_chunk
        if not (self._sending or self.synchronizer.busy or between_chunks) and (self.episode or self.synchronizer.held):
            self.synchronizer.follow(self.watchdog.pose)
        tick = self._ask(self.episode, now) if self.episode else Tick()
        return dataclasses.replace(tick, command=self._command())

    def _check(self, episode: Episode, now: float) -> Hold | None:
        # A node that is loading weights for its first call may fall silent; the reply deadline covers that.
        sources = () if episode.phase is Phase.WARMING_UP else episode.sources
        if hold := self.watchdog.check_inputs(now, episode.goal is Goal.TASK, sources) or episode.check_reply(now):
            return hold
        if self.synchronizer.held and (hold := self.watchdog.check_tracking(now, self.safety_filter.motion.pose)):
            return hold
        self._blocked_s = max(
            self._blocked_s + self.settings.period_s * (1 if self.safety_filter.blocked_by else -1), 0
        )
        if self.safety_filter.blocked_by and self._blocked_s > BLOCKED_S:
            return Hold(
                Reason.COLLISION,
                f"The motion kept steering together {self.safety_filter.blocked_by}. If they were not close, "
                "correct the table height, arm positions or keep-out boxes in the robot description.",
            )
        if episode.goal is Goal.TASK and episode.elapsed_s >= episode.timeout_s - 1e-6:
            return Hold(Reason.TIME_LIMIT, f"The time limit of {episode.timeout_s:g} s was reached.")
        return None

    def _ask(self, episode: Episode, now: float) -> Tick:
        if episode.paused:
            return Tick()
        time, state, command = self._interpolator.time, self.watchdog.state, self.safety_filter.motion.pose
        if episode.phase is not Phase.WARMING_UP:
            episode.elapsed_s += self.settings.period_s
        if episode.phase is Phase.MOVING:
            return self._ask_for_path(episode, now)
        if episode.phase is Phase.RUNNING:
            episode.record(time, state, command)
        if not episode.query_is_due(self._interpolator):
            return Tick()
        unplayed = None
        if episode.mode is not Mode.OFF and episode.phase is Phase.WARMING_UP:
            unplayed = episode.path_query(now, time, state, command)
        return Tick(query=episode.query(now, time, state, command), path_query=unplayed)

    def _ask_for_path(self, episode: Episode, now: float) -> Tick:
        """Asks once, from rest, and arrives when the path has been played and the arms have settled."""
        if self._sending or episode.pending:
            self._resting_s = 0.0
        elif not episode.has_chunk:
            self._resting_s = 0.0
            time, motion = self._interpolator.time, self.safety_filter.motion
            if episode.goal is not Goal.RELEASE:
                return Tick(path_query=episode.path_query(now, time, self.watchdog.state, motion.pose))
            opened = np.where(np.isin(self.robot.action, self.robot.grippers), 1.0, motion.pose)
            episode.has_chunk = True
            self._interpolator.place(np.stack([motion.pose, opened]), RELEASE_S, time, motion)
        else:
            self._resting_s += self.settings.period_s
            blocked = self.synchronizer.blocked_joint(self.watchdog.pose)
            if not blocked and self._resting_s > ARRIVAL_S[0]:
                self._arrive(episode)
            elif self._resting_s > ARRIVAL_S[1]:
                self.hold(
                    Hold(Reason.TRACKING_ERROR, f"{blocked} did not reach the end of its path. Look for an obstacle.")
                )
        return Tick()

    def _arrive(self, episode: Episode) -> None:
        if episode.goal is Goal.TASK:
            episode.enter(Phase.RUNNING)
        elif episode.goal is not Goal.RELEASE:
            self.hold(Hold(Reason.DONE, f"The arms are at the {episode.goal.value} pose."))
        elif (self.safety_filter.motion.pose[self.robot.action_index(self.robot.grippers)] > 0.9).all():
            self.hold(Hold(Reason.DONE, "The grippers are open."))
        else:
            self.hold(Hold(Reason.COLLISION, "The fingers have no room to open. Run `r2a robot start` first."))

    def _command(self) -> Command | None:
        episode, safety_filter = self.episode, self.safety_filter
        target = self._interpolator.advance(paused=self.phase is Phase.PAUSED)
        if self.synchronizer.busy and (pose := self.synchronizer.give_way(self.watchdog.pose)) is not None:
            target = pose, np.zeros(2)
        if episode and self.phase is Phase.RUNNING and episode.has_chunk:
            episode.starved_ticks += self._interpolator.running_out
        self._sending = not (target is None and safety_filter.at_rest and not safety_filter.base.any())
        if not self._sending:
            return None
        if target is None:
            safety_filter.brake()
        else:
            safety_filter.follow(*target)
        if not self.settings.dry_run:
            self.synchronizer.sent(self.watchdog.pose)
        return Command(safety_filter.motion.pose, safety_filter.base)
