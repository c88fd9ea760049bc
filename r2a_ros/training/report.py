"""Scores a model on held-out demonstrations, beside nearest-neighbour retrieval with a constant gate."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.method.authority import Authority
from r2a_ros.method.retrieval.graph import MotionGraph
from r2a_ros.method.retrieval.model import RetrievalModel, RetrievalResult
from r2a_ros.method.retrieval.search import RetrievalQuery, knot_steps, past_steps
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.training.corruption import delay, random_directions
from r2a_ros.training.examples import Examples, Fold

QUERIES = 250
VEER = 1.25
"""In `Normalizer.unit`, which makes it about 0.3 rad on an ALOHA."""
GATES = np.linspace(0, 1, 21)
CHUNK_WEIGHTS = (0.0, 0.25, 1.0)
"""How much the baseline's search may heed the chunk, beside the history."""
HELPFUL, HARMLESS = 0.9, 1.01
"""The shares of a policy's own error that blending may leave, to count as help and as no harm."""
CAUTIONS = (1.0, 2.0, 4.0, 8.0, 100.0)
"""The last shuts the gate."""


@dataclass(frozen=True)
class BlendingEffect:
    """The policy's error with blending over that without, and the `caution` that the gate was given."""

    error_ratio: float
    caution: float

    def __str__(self) -> str:
        change = f"it changes the policy's held-out errors by {self.error_ratio - 1:+.0%}"
        if not self.caution:
            return f"Blending is likely to help this policy: {change}."
        gate = "shut" if self.caution == CAUTIONS[-1] else "cautious, and acts only on gross faults"
        return f"Blending is not likely to help this policy: {change}. The gate is now {gate}."


def set_caution(
    retrieval: RetrievalModel, authority: Authority, held_out: Fold, rng: np.random.Generator
) -> BlendingEffect:
    """Tries the gate on the policy's own chunks. Unless it helps, makes it as cautious as it takes to do no harm."""
    kinds = range(1 + held_out.has_degraded)
    cases = [held_out.proposed(rng, QUERIES, held_out.usual_length, bool(degraded)) for degraded in kinds]

    def error_ratios() -> Floats:
        answers = ((examples, _retrieve(retrieval, authority, examples.query)) for examples in cases)
        before, after = np.transpose([_errors(asked, found.reference, [0, found.gate]) for asked, found in answers])
        return (after + 1e-6) / (before + 1e-6)

    ratios = error_ratios()
    if ratios.min() <= HELPFUL and ratios.max() <= HARMLESS:
        return BlendingEffect(float(ratios.mean()), 0.0)
    for caution in CAUTIONS:
        retrieval.harmonizer.caution.fill_(caution)
        if error_ratios().max() <= HARMLESS:
            break
    return BlendingEffect(float(ratios.mean()), caution)


@dataclass(frozen=True)
class Report:
    """Held-out figures. `errors` gives, by case, the chunk error uncorrected, by the baseline and by R2A.

    An error is the norm over the arm joints in the robot's units, averaged over steps and queries. Joints count by
    `Normalizer.weights`, so an end effector's error is in metres.
    """

    held_out: int
    progress_error: float
    constant_gate: float
    errors: dict[str, Floats]
    effect: BlendingEffect | None

    @property
    def mean(self) -> Floats:
        """The three errors over all cases."""
        return np.mean(list(self.errors.values()), 0)

    def __str__(self) -> str:
        baseline = f"nearest, gate {self.constant_gate:.2f}"
        lines = [
            f"On {self.held_out} held-out demonstration(s), progress error is {self.progress_error:.1%}.",
            "Chunk error, as the mean norm over the arm joints in the robot's units:",
            f"  {'chunk':<16}{'uncorrected':>12}{baseline:>21}{'R2A':>9}",
        ]
        for name, (plain, nearest, ours) in (self.errors | {"mean": self.mean}).items():
            lines.append(f"  {name:<16}{plain:>12.3f}{nearest:>21.3f}{ours:>9.3f}")
        if self.mean[2] >= self.mean[:2].min():
            lines.append("R2A is not the best of the three here. Record more demonstrations before relying on it.")
        lines.append(str(self.effect or "Whether blending helps your policy is not known. Train with --policy to see."))
        return "\n".join(lines)


def make_report(
    retrieval: RetrievalModel,
    authority: Authority,
    held_out: Fold,
    count: int,
    folds: Sequence[Fold],
    rng: np.random.Generator,
    effect: BlendingEffect | None,
) -> Report:
    """Scores `count` held-out demonstrations. The baseline is tuned on the training `folds`."""
    trials = [
        [_errors(examples, nearest_segments(fold.graph, examples.query, weight), GATES) for weight in CHUNK_WEIGHTS]
        for fold in folds
        for _, examples in _cases(fold, rng, QUERIES // len(folds))
    ]
    row, column = divmod(int(np.mean(trials, 0).argmin()), len(GATES))
    weight, gate = CHUNK_WEIGHTS[row], GATES[column]
    errors, progress_errors = {}, []
    for name, examples in _cases(held_out, rng, QUERIES):
        result = _retrieve(retrieval, authority, examples.query)
        baseline = _errors(examples, nearest_segments(retrieval.graph, examples.query, weight), [0, gate])
        ours = _errors(examples, result.reference, [result.gate])
        errors[name] = np.append(baseline, ours) * retrieval.graph.normalizer.unit
        progress_errors.append(np.abs(result.progress - examples.progress).mean())
    return Report(count, float(np.mean(progress_errors)), float(gate), errors, effect)


def _retrieve(retrieval: RetrievalModel, authority: Authority, query: RetrievalQuery) -> RetrievalResult:
    """The networks' answers, with their gates bounded as they are on a robot."""
    result, normalizer = retrieval(query), retrieval.graph.normalizer
    joints = normalizer.joints
    given = query.chunk[..., :joints], query.commands[:, -1, :, :joints], result.reference
    rows = zip(*map(normalizer.to_joints, given), normalizer.flatten(result.gate), strict=True)
    gate = np.zeros_like(result.gate)
    gate[..., normalizer.used[:, :joints]] = [authority.limit_gate(*row) for row in rows]
    return replace(result, gate=gate)


def _cases(fold: Fold, rng: np.random.Generator, count: int) -> Iterator[tuple[str, Examples]]:
    examples = fold.proposed(rng, count, fold.usual_length)
    chunk = examples.query.chunk
    veer = VEER * random_directions(fold, rng, count) * np.linspace(0, 1, chunk.shape[1])[:, None, None]
    chunks = {
        "as proposed" if fold.replayed else "correct": chunk,
        "veering": chunk + veer,
        "10 steps late": delay(examples.query, np.full(count, 10)),
        "shrunk to 0.3": chunk[:, :1] + 0.3 * (chunk - chunk[:, :1]),
    }
    if fold.has_degraded:
        yield "bad images", fold.proposed(rng, count, fold.usual_length, degraded=True)
    for name, corrupted in chunks.items():
        yield name, replace(examples, query=replace(examples.query, chunk=corrupted.astype(np.float32)))


def nearest_segments(graph: MotionGraph, query: RetrievalQuery, chunk_weight: float) -> Floats:
    """The mean segment of the task's nodes whose past and future are nearest to the history and chunk."""
    past = -past_steps(query.states.shape[1] - 1)
    knots = knot_steps(graph, query.chunk.shape[1])
    keys, lengths = _keys(graph, tuple(past), tuple(knots), chunk_weight)
    asked = np.hstack([query.states[:, past - 1], chunk_weight * query.chunk[:, knots]]).reshape(len(query.chunk), -1)
    best = []
    for start in range(0, len(asked), 32):
        rows = slice(start, start + 32)
        distances = lengths - 2 * asked[rows] @ keys.T + 1e3 * (1 - query.tasks[rows][:, graph.task])
        best.append(distances.argpartition(RETRIEVAL.segments)[:, : RETRIEVAL.segments].copy())
    segments = graph.actions[graph.frames(np.concatenate(best), np.arange(query.chunk.shape[1]))]
    return segments.mean(1)[..., : graph.normalizer.joints]


@functools.lru_cache(maxsize=1)
def _keys(graph: MotionGraph, past: tuple[int, ...], knots: tuple[int, ...], weight: float) -> tuple[Floats, Floats]:
    """Every node's past and future as one row, and the rows' squared lengths."""
    before, after = (graph.frames(np.arange(len(graph)), np.array(steps)) for steps in (past, knots))
    keys = np.hstack([graph.states[before], weight * graph.actions[after]]).reshape(len(graph), -1)
    return keys, np.square(keys).sum(1)


def _errors(examples: Examples, reference: Floats, gates: Sequence[float | Floats] | Floats) -> Floats:
    """The mean error left by each gate."""
    chunk, truth = (positions[..., : reference.shape[-1]] for positions in (examples.query.chunk, examples.truth))
    misses = (chunk + gate * (reference - chunk) - truth for gate in gates)
    return np.array([np.linalg.norm(miss, axis=(2, 3)).mean() for miss in misses])
