"""The public face of the method: one object that follows an episode and corrects its chunks."""

import copy
from collections import deque
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from r2a_ros.arrays import Floats, Indices
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.errors import ConfigError, DataError
from r2a_ros.method.authority import Authority
from r2a_ros.method.coordinates import Coordinates
from r2a_ros.method.ending import Ending, Pace, study_pace
from r2a_ros.method.graph import MotionGraph
from r2a_ros.method.grasps import Grasps, find_grasps
from r2a_ros.method.grippers import GraspSequence, GripDetector
from r2a_ros.method.instructions import InstructionMatcher, Match, number_tasks
from r2a_ros.method.layers import restore
from r2a_ros.method.recovery import MAX_RETRIES, Recovery
from r2a_ros.method.rectifier import Denoiser, Rectifier, Starts, as_action
from r2a_ros.method.search import HISTORY_S, RETRIEVED, Query
from r2a_ros.method.store import Model, read_model
from r2a_ros.robot.description import Robot

if TYPE_CHECKING:
    from r2a_ros.method.guide import Guide

MEMORY_S = 3.0
"""An answer older than this no longer seeds the next search."""
LARGEST_VALUE = 1e9
SURE = 0.9
"""How familiar an instruction, and how likely its task, must be for a grasp to be retried or an episode ended."""


@dataclass(frozen=True)
class Correction:
    """A corrected chunk: `actions` = chunk + `gate` * (`reference` - chunk), all (H, D).

    Outside the arm joints the gate is 0 and the reference is the chunk. `progress` through the task and
    `confidence` in that place run from 0 to 1. `task` is the likeliest demonstrated instruction, and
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
    DataError and changes nothing. No gate exceeds `max_gate`.
    """

    def __init__(self, model: Model, robot: Robot | None = None, max_gate: float = 1.0) -> None:
        if not 0 <= max_gate <= 1:
            raise ConfigError(f"max_gate cannot be {max_gate}. Choose from 0 to 1.")
        self.max_gate = max_gate
        self.robot = robot or model.robot
        self.fps = model.demonstrations[0].fps
        self.instructions, self._tasks = number_tasks([demo.instruction for demo in model.demonstrations])
        self._model = model
        self._coordinates = Coordinates(self.robot, **model.part("scales"))
        self._matcher = InstructionMatcher(self.instructions)
        self._widths = {len(self.robot.action), len(self.robot.action + self.robot.base)}
        self._match: Match | None = None
        self._stands_aside = True
        self._span = round(HISTORY_S * self.fps) + 1
        self._history: deque[tuple[Floats, Floats]] = deque(maxlen=self._span)
        self._step = 0
        self._answers: dict[int, Indices] = {}
        self._studied: dict[int, tuple[list[Grasps], Pace, GraspSequence]] = {}
        self._authorities: dict[int, Authority] = {}
        self._command: Floats = np.empty(0)

    @classmethod
    def load(cls, path: str | Path, robot: Robot | None = None, max_gate: float = 1.0) -> "Corrector":
        """Reads a model folder. A given `robot` supplies the geometry for planning. Raises ModelError."""
        manifest, model = read_model(path)
        if robot:
            manifest.require_robot(robot)
        return cls(model, robot, max_gate)

    def warm_up(self, retriever: bool = True, rectifier: bool = True) -> None:
        """Does now the slow set-up that the first `correct` or `rectify` would do. Keeps the episode."""
        first = self._model.demonstrations[0]
        if retriever:
            poses = self._coordinates.from_actions(first.actions[None, np.zeros(self._span, int)])
            tasks = np.eye(1, len(self.instructions), dtype=np.float32)
            self._guide(Query(poses, poses, np.zeros(1, int), poses, tasks, np.full((1, RETRIEVED), -1)))
        if rectifier:
            starts = Starts(self.robot, [first], self._coordinates)
            self._rectifier.denoise(starts.mean, starts)
            self._grips(first.states[0], None, starts)

    def reset(self, instruction: str) -> None:
        """Starts an episode. A wording that was not demonstrated loads the sentence encoder."""
        match = self._matcher.match(instruction)
        self._match = match if self._stands_aside else replace(match, familiarity=1.0)
        task = int(match.tasks.argmax())
        if task not in self._authorities:
            self._authorities[task] = Authority(self.robot, self._demonstrations_of(task))
        self._authority = self._authorities[task]
        self._history.clear()
        self._answers = {}

    @property
    def match(self) -> Match:
        """How the episode's instruction compares with the demonstrated ones."""
        return self._episode()

    @property
    def graph(self) -> MotionGraph:
        """The demonstrations, joined in time and in space."""
        return self._guide.graph

    @property
    def starts(self) -> Floats:
        """The start poses (N, len(robot.action)) demonstrated for this instruction; all, if unknown."""
        return self._find_starts().poses

    def holds_something(self, state: ArrayLike) -> bool:
        """Whether a gripper's width could be that of a grasp, which the demonstrations do not start with."""
        state = _checked("state", state, 1, {len(self.robot.state)})
        return bool(np.isfinite(self._grips(state, None, self._find_starts())).any())

    def rectify(self, state: ArrayLike, command: ArrayLike | None = None) -> Floats:
        """Actions (N, len(robot.action)) at `fps` that lead to a familiar start; N is 0 if `state` is one.

        The path sets out from the last `command`, if one is given. A gripper that may hold something keeps its grip.
        Raises PlanningError when there is no collision-free path.
        """
        state, starts = _checked("state", state, 1, {len(self.robot.state)}), self._find_starts()
        if command is not None:
            command = _checked("command", command, 1, self._widths)[: len(self.robot.action)]
        return self._rectifier.rectify(state, command, starts, self._grips(state, command, starts))

    def observe(self, state: ArrayLike, command: ArrayLike | None = None) -> None:
        """Records one control step: what was measured, and the last command sent, if there has been one."""
        self._episode()
        state = _checked("state", state, 1, {len(self.robot.state)})
        if command is None:
            command = as_action(self.robot, state, np.zeros(len(self.robot.action)))
        command = _checked("command", command, 1, self._widths)
        self._history.append((self._coordinates.from_states(state), self._coordinates.from_actions(command)))
        self._command = command[self._coordinates.joint_columns]
        self._step += 1

    def correct(self, chunk: ArrayLike) -> Correction:
        """Corrects a chunk (H, D) whose steps are 1 / `fps` apart, the first at the last observed state."""
        match = self._episode()
        chunk = _checked("chunk", chunk, 2, self._widths)
        if not self._history:
            raise DataError("No state has been observed in this episode. Call observe() before correct().")
        history = np.array([self._history[0]] * (self._span - len(self._history)) + list(self._history))
        # A second chunk for the same moment is judged as the first was, from the answer before both.
        earlier = max((step for step in self._answers if step < self._step), default=None)
        memory = np.full(RETRIEVED, -1)
        if earlier is not None and self._step - earlier <= MEMORY_S * self.fps:
            memory = self._guide.graph.advance(self._answers[earlier], self._step - earlier)
        guidance = self._guide(
            Query(
                states=history[None, :, 0],
                commands=history[None, :, 1],
                seen=np.array([len(self._history) - 1]),
                chunk=self._coordinates.from_actions(chunk[None]),
                tasks=match.tasks[None],
                memory=memory[None],
            )
        )
        self._answers = {step: nodes for step, nodes in self._answers.items() if step == earlier}
        self._answers[self._step] = guidance.nodes[0]

        columns = self._coordinates.joint_columns
        actions, reference, gate = chunk.copy(), chunk.copy(), np.zeros_like(chunk)
        reference[:, columns] = self._coordinates.flatten(guidance.reference[0]) * self._coordinates.unit
        wanted = np.minimum(self._coordinates.flatten(guidance.gate[0]) * match.familiarity, self.max_gate)
        if self._stands_aside:
            proposed = chunk[:, columns].astype(float)
            pull = reference[:, columns] - proposed
            allowed = self._authority.limit(proposed, self._command, wanted * pull)
            wanted = np.minimum(np.divide(allowed, pull, out=np.zeros_like(pull), where=allowed != 0), wanted)
        gate[:, columns] = wanted
        actions[:, columns] += (gate * (reference - chunk))[:, columns]
        retrieved = self._guide.graph.demonstration[guidance.nodes[0]]
        return Correction(
            actions=actions,
            reference=reference,
            gate=gate,
            progress=float(guidance.progress[0]),
            confidence=float(guidance.confidence[0]) * match.familiarity,
            task=self.instructions[guidance.task[0]],
            weights=guidance.weights[0],
            demonstrations=tuple(self._model.demonstrations[index].name for index in retrieved),
        )

    def retrieved(self, steps: int) -> tuple[Floats, Floats]:
        """For display: the last correction's segments (8, steps, A), and the poses (N, A) of the graph around them."""
        if not self._answers:
            raise DataError("Nothing has been retrieved in this episode. Call correct() first.")
        graph, nodes = self._guide.graph, self._answers[max(self._answers)]
        nearby = np.setdiff1d(graph.neighbours[nodes], [-1])
        frames = graph.frames(nodes, np.arange(steps)), graph.frame[nearby]
        return self._coordinates.to_actions(graph.actions[frames[0]]), self._coordinates.to_actions(
            graph.actions[frames[1]]
        )

    def recovery(self, max_retries: int = MAX_RETRIES) -> Recovery:
        """A new watch for missed grasps in this episode. It stands aside unless the task is surely known."""
        study = self._study()
        return Recovery(self.robot, self.fps, study[0] if study else [], max_retries)

    def ending(self) -> Ending:
        """A new watch for this episode's end. It too stands aside unless the task is surely known."""
        study = self._study()
        return Ending(self.robot, self._coordinates, self.fps, study and study[1:])

    def fork(self) -> "Corrector":
        """A corrector for another robot. It has no episode yet, and shares whatever this one has warmed up."""
        twin = copy.copy(self)
        twin._match, twin._history, twin._answers = None, deque(maxlen=self._span), {}
        return twin

    def as_published(self) -> "Corrector":
        """The same, with the paper's gate in place of ours. It is a baseline, and is not meant for a robot."""
        twin = self.fork()
        harmonizer = restore(copy.deepcopy(self._guide.harmonizer), self._model.part("published"))
        twin._guide, twin._stands_aside = replace(self._guide, harmonizer=harmonizer), False
        return twin

    def with_constant_gate(self, gate: float) -> "Corrector":
        """The same, with this gate on every joint. It is an ablation, and is not meant for a robot."""
        twin = self.fork()
        twin._guide = replace(self._guide, constant_gate=gate)
        return twin

    @cached_property
    def _guide(self) -> "Guide":
        # Imported here so that a process that only rectifies never loads torch_geometric.
        from r2a_ros.method.guide import Guide
        from r2a_ros.method.harmonizer import Harmonizer
        from r2a_ros.method.retriever import Retriever

        return Guide(
            MotionGraph(self._model.demonstrations, self._tasks, self._coordinates),
            restore(Retriever(self._coordinates), self._model.part("retriever")),
            restore(Harmonizer(self._coordinates), self._model.part("harmonizer")),
        )

    @cached_property
    def _rectifier(self) -> Rectifier:
        denoiser = restore(Denoiser(len(self.robot.joints)), self._model.part("denoiser"))
        return Rectifier(self.robot, self.fps, self._coordinates, denoiser)

    def _episode(self) -> Match:
        if self._match is None:
            raise DataError("No episode has started. Call reset(instruction) first.")
        return self._match

    @cached_property
    def _grip_detector(self) -> GripDetector:
        return GripDetector(self.robot, self._model.demonstrations, self._coordinates.travel)

    def _grips(self, state: Floats, command: Floats | None, starts: Starts) -> Floats:
        columns = self.robot.action_index(self.robot.grippers)
        measured, sent = (
            state[self.robot.state_index(self.robot.grippers)],
            None if command is None else command[columns],
        )
        return self._grip_detector.grips(measured, sent, starts.poses[:, columns])

    def _demonstrations_of(self, task: int) -> list[Demonstration]:
        return [self._model.demonstrations[index] for index in np.flatnonzero(self._tasks == task).tolist()]

    def _study(self) -> tuple[list[Grasps], Pace, GraspSequence] | None:
        match = self._episode()
        task = int(match.tasks.argmax())
        if min(match.familiarity, match.tasks[task]) < SURE:
            return None
        if task not in self._studied:
            shown = self._demonstrations_of(task)
            sequence = GraspSequence(self.robot, shown, self._coordinates.travel)
            self._studied[task] = find_grasps(self.robot, shown), study_pace(self._coordinates, shown), sequence
        return self._studied[task]

    def _find_starts(self) -> Starts:
        match = self._episode()
        wanted = np.flatnonzero((self._tasks == match.tasks.argmax()) | (match.familiarity == 0)).tolist()
        return Starts(self.robot, [self._model.demonstrations[index] for index in wanted], self._coordinates)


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
    if not np.abs(array).max() < LARGEST_VALUE:
        raise DataError(f"The {name} holds NaN, infinity or a value over {LARGEST_VALUE:g}. Check its source.")
    return array
