"""One episode's conversation with the policy, retriever and rectifier: what to ask, when, and what is late."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.control.interpolator import RAMP_S, ChunkInterpolator
from r2a_ros.messages import Goal, Hold, Mode, PathQuery, Phase, Query, Reason, Source
from r2a_ros.parameters import ControlSettings


@dataclass
class Pending:
    """The one query that awaits its answer. `start` is the interpolator's playback time when it was made."""

    stamp: float
    start: float
    awaits: Source


class Episode:
    """A task, a move to the start or park pose, or a release. `hold` is None until it ends."""

    def __init__(
        self,
        number: int,
        goal: Goal,
        instruction: str,
        mode: Mode,
        timeout_s: float,
        settings: ControlSettings,
        history_fps: float,
    ) -> None:
        self.number, self.goal, self.instruction, self.mode = number, goal, instruction, mode
        self.timeout_s, self.query_period_s = timeout_s, settings.query_period_s
        self.phase = Phase.WARMING_UP if goal is Goal.TASK else Phase.MOVING
        self.paused = False
        self.hold: Hold | None = None
        self.pending: Pending | None = None
        self.has_chunk = self.rectifier_is_warm = False
        self.elapsed_s = 0.0
        self.starved_ticks = 0
        self.latencies_s: deque[float] = deque(maxlen=5)
        self._settings = settings
        self._history_period = 1 / history_fps
        self._history: list[tuple[Floats, Floats]] = []
        self._next_sample: float | None = None
        self._last_query = -np.inf

    @property
    def sources(self) -> tuple[Source, ...]:
        """The nodes that the episode depends on."""
        return needed_sources(self.goal, self.mode)

    @property
    def executed_source(self) -> Source:
        """Whose chunks move the robot in this phase."""
        if self.phase is Phase.MOVING:
            return Source.RECTIFIER
        return Source.RETRIEVER if self.mode is Mode.CORRECT else Source.POLICY

    def enter(self, phase: Phase) -> None:
        """Starts a phase, or starts it afresh; an answer that is still on its way will be discarded."""
        self.phase, self.pending, self.has_chunk = phase, None, False

    def end_warm_up(self) -> None:
        """Goes on, or waits for the rectifier, which may need longer than a reply to load language models."""
        if self.mode is not Mode.CORRECT:
            self.enter(Phase.RUNNING)
        elif self.rectifier_is_warm:
            self.enter(Phase.MOVING)
        elif self.pending:
            self.pending.awaits = Source.RECTIFIER

    def check_reply(self, now: float) -> Hold | None:
        """Names the node whose answer is overdue."""
        warming = self.phase is Phase.WARMING_UP
        limit = self._settings.warm_up_timeout_s if warming else self._settings.reply_timeout_s
        if self.pending is None or now - self.pending.stamp <= limit:
            return None
        source = self.pending.awaits
        return Hold(Reason.failure_of(source), f"The {source.value} did not answer in {limit:g} s. Check its log.")

    def record(self, time: float, state: Floats, command: Floats) -> None:
        """Samples the history at the demonstrations' rate in playback time, and so at their speed."""
        if self._next_sample is None:
            self._next_sample = time
        while self._next_sample <= time + 1e-6:
            self._history.append((state.copy(), command))
            self._next_sample += self._history_period

    def query_is_due(self, interpolator: ChunkInterpolator) -> bool:
        """Whether to ask now: at the usual period, or so early that the answer comes before any slow-down."""
        if self.pending:
            return False
        if not self.has_chunk:
            return True
        settings = self._settings
        lead_s = (max(self.latencies_s, default=0.0) + RAMP_S + settings.period_s) * settings.speed
        period_is_over = interpolator.time - self._last_query >= self.query_period_s - 1e-6
        return period_is_over or interpolator.remaining_s <= lead_s

    def query(self, now: float, time: float, state: Floats, command: Floats) -> Query:
        """Asks the policy, with the history since the last query brought up to this tick.

        `now` is the loop's clock and `time` the playback time. `state` (S,) is measured, and `command` (A,) commanded.
        """
        states, commands = zip(*self._history[:-1], (state, command), strict=True)
        self._history, self._last_query = [], time
        self.pending = Pending(now, time, Source.POLICY)
        warm_up = self.phase is Phase.WARMING_UP
        return Query(self.number, now, self.instruction, self.mode, warm_up, np.stack(states), np.stack(commands))

    def path_query(self, now: float, time: float, state: Floats, command: Floats) -> PathQuery:
        """Asks the rectifier."""
        self.pending = Pending(now, time, Source.RECTIFIER)
        return PathQuery(self.number, now, self.instruction, self.goal, state.copy(), command)


def needed_sources(goal: Goal, mode: Mode) -> tuple[Source, ...]:
    """The nodes that such an episode depends on."""
    if goal is not Goal.TASK:
        return () if goal is Goal.RELEASE else (Source.RECTIFIER,)
    return (Source.POLICY,) if mode is Mode.OFF else tuple(Source)
