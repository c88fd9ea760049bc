"""The three stages chained in one process, as the nodes chain them over topics."""

from dataclasses import dataclass

from r2a_ros.messages import Chunk, Mode, PathQuery, Query
from r2a_ros.pipeline.correction import CorrectedChunk, CorrectionStage
from r2a_ros.pipeline.policy import PolicyStage
from r2a_ros.pipeline.start import StartStage
from r2a_ros.policies.policy import Observation


@dataclass(frozen=True)
class Answers:
    """The policy's chunk, and R2A's correction: executed in `correct` mode, only shown in `shadow`, and else None."""

    proposed: Chunk
    corrected: CorrectedChunk | None


@dataclass(frozen=True)
class Pipeline:
    """R2A for one robot. A stage's error is raised, and leaves the pipeline ready for the same query again."""

    start: StartStage
    policy: PolicyStage
    correction: CorrectionStage | None

    def plan(self, query: PathQuery) -> Chunk:
        """The path to the query's goal."""
        return self.start.answer(query, self.policy.match(query.instruction) if self.start.needs_match(query) else None)

    def answer(self, query: Query, observation: Observation) -> Answers:
        """The chunks for one observation."""
        proposed = to_correct = self.policy.answer(query, observation)
        if self.correction is None or query.mode is Mode.OFF:
            return Answers(proposed, None)
        if query.mode is Mode.SHADOW:
            to_correct = self.policy.answer_aligned(query, observation, proposed) or proposed
        self.correction.observe(query)
        return Answers(proposed, self.correction.answer(to_correct))
