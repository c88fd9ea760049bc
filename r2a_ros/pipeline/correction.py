"""The correction stage: retrieves and blends, retries missed grasps, and ends the episode."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.chunks import checked_actions, resampled
from r2a_ros.errors import DataError
from r2a_ros.messages import Chunk, Match, Query, Source
from r2a_ros.method.attribution import MotionShare
from r2a_ros.method.components import Components
from r2a_ros.method.corrector import Correction, Corrector
from r2a_ros.parameters import CorrectionSettings
from r2a_ros.pipeline.stage import Stage
from r2a_ros.recording.configuration import StageReport


@dataclass(frozen=True)
class CorrectedChunk:
    """The `chunk` to play, at the policy's rate, and the `correction` behind it, at the demonstrations'.

    During a retry, the correction is the one that was not played. `retries` and `share`, which is R2A's part of the
    arms' motion, count from the episode's start.
    """

    chunk: Chunk
    correction: Correction
    retries: int
    share: float


class CorrectionStage(Stage):
    """Give it every query with `observe`, and then the policy's chunk for the last one with `answer`."""

    source = Source.RETRIEVER

    def __init__(self, components: Components, settings: CorrectionSettings, bounded: bool = True) -> None:
        super().__init__(components.robot, components, settings)
        components.warm_up(rectifier=False)
        self.corrector = Corrector(components, settings.max_gate, bounded)
        self._retry, self._end, self._bounded = settings.retry, settings.auto_end, bounded
        self._waiting: deque[Query] = deque()
        self._matched: tuple[int, Match] | None = None

    @property
    def report(self) -> StageReport:
        return super().report.model_copy(update={"bounded": self._bounded})

    def observe(self, query: Query) -> None:
        """Takes a query's history. It waits for the policy's chunk if the instruction has yet to be matched."""
        if self._waiting and self._waiting[0].episode != query.episode:
            self._waiting.clear()
        self._waiting.append(query)
        if not self._knows(query.episode) and (known := self.corrector.components.matcher.lookup(query.instruction)):
            self._matched = query.episode, known
        if self._knows(query.episode):
            self._catch_up()

    def answer(self, proposed: Chunk) -> CorrectedChunk:
        """Corrects the policy's chunk. Raises BadChunkError.

        Only the change is resampled back, so that columns left alone stay exactly as the policy gave them.
        """
        components = self.corrector.components
        actions = checked_actions(proposed, self.robot, plausible=components.plausible)
        if self._waiting:
            # A chunk from another program than the policy stage carries no match.
            self._matched = proposed.episode, proposed.match or components.matcher.match(self._waiting[0].instruction)
            self._catch_up()
        if not self._knows(proposed.episode):
            raise DataError("No history has come for this chunk's episode. Start the task again.")

        stride = 1 / (self.fps * proposed.period_s)
        chunk = resampled(actions, stride, int(np.ceil(len(actions) / stride - 1e-6)))
        correction, verdict = self.corrector.correct(chunk), None
        if (retry := self._recovery.take_over(correction.actions, chunk)) is not None:
            self._motion.plan(np.zeros_like(retry), retry)
            actions = resampled(retry, 1 / stride, len(actions))
        else:
            change = correction.actions - chunk
            self._motion.plan(chunk, change)
            actions = actions + resampled(change, 1 / stride, len(actions))
            if self._end:
                place = correction.progress, correction.confidence
                verdict = self._termination.judge(correction.actions, *place, self._recovery.empty_handed)
        answer = replace(self._chunk(proposed, actions, proposed.period_s), verdict=verdict.value if verdict else "")
        return CorrectedChunk(answer, correction, self._recovery.retries, self._motion.share)

    def _knows(self, episode: int) -> bool:
        return self._matched is not None and self._matched[0] == episode

    def _catch_up(self) -> None:
        while self._waiting:
            query = self._waiting.popleft()
            self._follow(query)
            self._take_history(query.states.astype(np.float32), query.commands.astype(np.float32))

    def _take_history(self, states: Floats, commands: Floats) -> None:
        for state, command in zip(states, commands, strict=True):
            self.corrector.observe(state, command)
            self._recovery.observe(state, command)
        if len(states):
            self._termination.observe(states, commands)
            self._motion.play(len(commands))

    def _reset(self, query: Query) -> None:
        assert self._matched
        components, match = self.corrector.components, self._matched[1]
        self.corrector.reset(query.instruction, match)
        self._recovery = components.recovery(match) if self._retry else components.recovery(match, max_retries=0)
        self._termination, self._motion = components.termination(match), MotionShare(self.robot)
