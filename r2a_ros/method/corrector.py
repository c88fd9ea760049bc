"""Follows one episode and corrects its chunks: retrieve a reference, gate it, and bound the result."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import DataError
from r2a_ros.messages import Match
from r2a_ros.method.components import Components
from r2a_ros.method.recovery.retry import Recovery
from r2a_ros.method.retrieval.search import RetrievalQuery
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.method.starts import as_action
from r2a_ros.parameters import CorrectionSettings, parse
from r2a_ros.robot.description import Robot

_LARGEST_VALUE = 1e9
"""Input is refused from here, well before its square overflows single precision."""


@dataclass(frozen=True)
class Correction:
    """A corrected chunk: `actions` = chunk + `gate` * (`reference` - chunk), all (H, D).

    Outside the arm joints the gate is 0 and the reference is the chunk. `progress` through the task and
    `confidence` in it run from 0 to 1. `task` is the likeliest demonstrated instruction, and
    `weights` (8,) are the shares of the named `demonstrations` in the reference, largest first.
    """

    actions: Floats
    reference: Floats
    gate: Floats
    progress: float
    confidence: float
    task: str
    weights: Floats
    demonstrations: tuple[str, ...]


class Corrector:
    """Corrects a frozen policy's chunks from demonstrations. One instance follows one robot, in one thread.

    Call `reset` to start an episode, `rectify` before the first policy step, `observe` at `fps`, and
    `correct` for each chunk. The same calls since `reset` give the same results. Wrong input raises
    DataError and changes nothing.

    No gate exceeds `max_gate`. Without `bounded`, R2A could move an arm that the policy holds still; that is
    for the paper's baseline and for recordings made without the bound, and never for a robot.
    """

    def __init__(self, components: Components, max_gate: float = 1.0, bounded: bool = True) -> None:
        self.components, self.robot, self.fps = components, components.robot, components.fps
        self.instructions = components.instructions
        self.max_gate, self._bounded = parse(CorrectionSettings, {"max_gate": max_gate}).max_gate, bounded
        self._normalizer = components.normalizer
        self._widths = {len(self.robot.action), len(self.robot.action + self.robot.base)}
        self._match: Match | None = None
        self._history = np.empty(
            (2, round(RETRIEVAL.history_s * self.fps) + 1, *self._normalizer.used.shape), np.float32
        )
        """Normalized states and commands, oldest first. Steps before the episode repeat its first."""
        self._observed = 0
        self._command: Floats = np.empty(0)
        self._answers: dict[int, Indices] = {}

    @classmethod
    def load(cls, path: str | Path, robot: Robot | None = None, max_gate: float = 1.0) -> "Corrector":
        """A corrector for a model folder. A given `robot` supplies the geometry for planning. Raises ModelError."""
        return cls(Components.load(path, robot), max_gate)

    def fork(self) -> "Corrector":
        """A corrector for another robot. It has no episode yet, and shares this one's components."""
        return Corrector(self.components, self.max_gate, self._bounded)

    def warm_up(self, retriever: bool = True, rectifier: bool = True) -> None:
        """Does now the slow set-up that the first `correct` or `rectify` would do. Keeps the episode."""
        self.components.warm_up(retriever, rectifier)

    def reset(self, instruction: str, match: Match | None = None) -> None:
        """Starts an episode. Without its `match`, a wording that was not demonstrated loads the language models."""
        self._match = match or self.components.matcher.match(instruction)
        self._authority = self.components.statistics(self._match.likeliest).authority
        self._observed = 0
        self._answers = {}

    @property
    def match(self) -> Match:
        """How the episode's instruction compares with the demonstrated ones."""
        return self._episode()

    @property
    def starts(self) -> Floats:
        """The start poses (N, len(robot.action)) demonstrated for this instruction; all, if unknown."""
        return self.components.starts(self._episode()).poses

    def recovery(self) -> Recovery:
        """A new monitor of missed grasps in this episode."""
        return self.components.recovery(self._episode())

    def rectify(self, state: ArrayLike, command: ArrayLike | None = None) -> Floats:
        """Actions (N, len(robot.action)) at `fps` that lead to a familiar start; N is 0 if `state` is one.

        The path sets out from the last `command`, if one is given. A gripper that may hold something keeps its grip.
        Raises PlanningError when there is no collision-free path.
        """
        state = _checked("state", state, 1, {len(self.robot.state)})
        if command is not None:
            command = _checked("command", command, 1, self._widths)[: len(self.robot.action)]
        return self.components.start_path(self._episode(), state, command)

    def observe(self, state: ArrayLike, command: ArrayLike | None = None) -> None:
        """Records one control step: what was measured, and the last command sent, if there has been one."""
        self._episode()
        state = _checked("state", state, 1, {len(self.robot.state)})
        if command is None:
            command = as_action(self.robot, state, np.zeros(len(self.robot.action)))
        command = _checked("command", command, 1, self._widths)
        self._history[:, :-1] = self._history[:, 1:]
        newest = slice(-1 if self._observed else 0, None)
        self._history[0, newest] = self._normalizer.from_states(state)
        self._history[1, newest] = self._normalizer.from_actions(command)
        self._command = command[self._normalizer.joint_columns]
        self._observed += 1

    def correct(self, chunk: ArrayLike) -> Correction:
        """Corrects a chunk (H, D) whose steps are 1 / `fps` apart, the first at the last observed state."""
        match = self._episode()
        chunk = _checked("chunk", chunk, 2, self._widths)
        if not self._observed:
            raise DataError("No state has been observed in this episode. Call observe() before correct().")
        # A second chunk for the same moment is located as the first was, from the answer before both.
        earlier = max((step for step in self._answers if step < self._observed), default=None)
        memory = np.full(RETRIEVAL.segments, -1)
        if earlier is not None and self._observed - earlier <= RETRIEVAL.memory_s * self.fps:
            memory = self.components.retrieval.graph.advance(self._answers[earlier], self._observed - earlier)
        result = self.components.retrieval(
            RetrievalQuery(
                states=self._history[:1],
                commands=self._history[1:],
                seen=np.array([min(self._observed, self._history.shape[1]) - 1]),
                chunk=self._normalizer.from_actions(chunk[None]),
                tasks=match.tasks[None],
                memory=memory[None],
            )
        )
        self._answers = {step: nodes for step, nodes in self._answers.items() if step == earlier}
        self._answers[self._observed] = result.nodes[0]

        columns = self._normalizer.joint_columns
        proposed = chunk[:, columns]
        joint_reference = self._normalizer.to_joints(result.reference[0]).astype(chunk.dtype)
        joint_gate = np.minimum(self._normalizer.flatten(result.gate[0]) * match.familiarity, self.max_gate)
        if self._bounded:
            joint_gate = self._authority.limit_gate(proposed.astype(float), self._command, joint_reference, joint_gate)
        joint_gate = joint_gate.astype(chunk.dtype)
        actions, reference, gate = chunk.copy(), chunk.copy(), np.zeros(chunk.shape, chunk.dtype)
        reference[:, columns], gate[:, columns] = joint_reference, joint_gate
        actions[:, columns] = proposed + joint_gate * (joint_reference - proposed)
        sources = self.components.retrieval.graph.demonstration[result.nodes[0]].tolist()
        return Correction(
            actions=actions,
            reference=reference,
            gate=gate,
            progress=float(result.progress[0]),
            confidence=float(result.confidence[0]) * match.familiarity,
            task=self.instructions[result.task[0]],
            weights=result.weights[0],
            demonstrations=tuple(self.components.model.demonstrations[index].name for index in sources),
        )

    def retrieved(self, steps: int) -> tuple[Floats, Floats]:
        """For display: the last correction's segments (8, steps, A), and the actions (N, A) of nearby nodes."""
        if not self._answers:
            raise DataError("Nothing has been retrieved in this episode. Call correct() first.")
        graph, nodes = self.components.retrieval.graph, self._answers[max(self._answers)]
        nearby = np.setdiff1d(graph.neighbours[nodes], [-1])
        segments = graph.actions[graph.frames(nodes, np.arange(steps))]
        return self._normalizer.to_actions(segments), self._normalizer.to_actions(graph.actions[graph.frame[nearby]])

    def _episode(self) -> Match:
        if self._match is None:
            raise DataError("No episode has started. Call reset(instruction) first.")
        return self._match


def _checked(name: str, value: ArrayLike, dimensions: int, widths: set[int]) -> Floats:
    """`value` as a float array, keeping its precision so that untouched columns keep their bits."""
    try:
        array = np.asarray(value)
        if array.dtype not in (np.float32, np.float64):
            array = array.astype(float, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be an array of numbers: {error}") from error
    if array.ndim != dimensions or array.shape[-1] not in widths or not array.size:
        shapes = " or ".join(f"({width},)" if dimensions == 1 else f"(steps, {width})" for width in sorted(widths))
        raise DataError(f"The {name} has shape {array.shape}. Give {shapes}, in the robot description's columns.")
    if not np.abs(array).max() < _LARGEST_VALUE:
        raise DataError(f"The {name} holds NaN, infinity or a value over {_LARGEST_VALUE:g}. Check its source.")
    return array
