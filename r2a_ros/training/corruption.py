"""What goes wrong on purpose in training, and what only looks different and must be left alone.

Sizes are norms over all joints, in `Normalizer.unit`. Shapes are named as in `method.retrieval.shapes`.
"""

from dataclasses import replace

import numpy as np

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.retrieval.search import RetrievalQuery
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.training.examples import Examples, Fold

FAULT_SHARES = {"clean": 0.42, "veer": 0.17, "lag": 0.14, "scale": 0.14, "foreign": 0.06, "displaced": 0.07}


def random_directions(fold: Fold, rng: np.random.Generator, count: int) -> Floats:
    """Random unit vectors (count, 1, A, C) over the joints."""
    normalizer = fold.graph.normalizer
    vectors = rng.normal(size=(count, 1, *normalizer.used.shape)) * normalizer.used
    vectors[..., normalizer.joints :] = 0
    return vectors / np.sqrt(np.square(vectors).sum((2, 3), keepdims=True))


def delay(query: RetrievalQuery, steps: Indices) -> Floats:
    """The chunk `steps` (B,) late: it first repeats the commands already sent."""
    timeline = np.concatenate([query.commands, query.chunk], 1)
    indices = query.commands.shape[1] - steps[:, None] + np.arange(query.chunk.shape[1])
    return timeline[np.arange(len(steps))[:, None], np.maximum(indices, 0)]


def sample_batch(fold: Fold, rng: np.random.Generator, count: int) -> Examples:
    """A training batch, with one chunk length."""
    length = fold.usual_length
    if rng.random() < 0.5:
        length = round(np.exp(rng.uniform(np.log(2), np.log(max(RETRIEVAL.horizon_s * fold.graph.fps, 2)))))
    replayed = fold.replayed and rng.random() < 0.6
    examples = fold.proposed(rng, count, length) if replayed else fold.demonstrated(rng, count, length, 0.15)
    return _corrupt_context(fold, rng, _corrupt(fold, rng, _augment(fold, rng, examples)))


def _log_uniform(rng: np.random.Generator, count: int, low: float, high: float) -> Floats:
    return np.exp(rng.uniform(np.log(low), np.log(high), (count, 1, 1, 1)))


def _changed(examples: Examples, truth: Floats, **arrays: Floats) -> Examples:
    changes = {name: array.astype(np.float32) for name, array in arrays.items()}
    return replace(examples, truth=truth.astype(np.float32), query=replace(examples.query, **changes))  # type: ignore[arg-type]


def _augment(fold: Fold, rng: np.random.Generator, examples: Examples) -> Examples:
    """A competent policy in closed loop: it takes its own path, to an object that only it can see.

    History, chunk and truth drift together, and the chunk need not continue the last command exactly.
    """
    query = examples.query
    count, history = query.states.shape[:2]
    time = (np.arange(1 - history, query.chunk.shape[1]) / fold.graph.fps)[:, None, None]
    wave = np.sin(_log_uniform(rng, count, 0.5, 3) * time + rng.uniform(0, 2 * np.pi, (count, 1, 1, 1)))
    drift = random_directions(fold, rng, count) * _log_uniform(rng, count, 0.03, 0.4) * wave
    past, future = drift[:, :history], drift[:, history - 1 :]
    future = future + random_directions(fold, rng, count) * _log_uniform(rng, count, 0.01, 0.25)
    jitter = random_directions(fold, rng, count * query.chunk.shape[1]).reshape(query.chunk.shape)
    future = future + jitter * _log_uniform(rng, count, 0.002, 0.06)
    # Clients report the command just before the state, the one just after it, or only the state.
    report = rng.choice(3, (count, 1, 1, 1), p=[0.75, 0.15, 0.1])
    commands = np.choose(report, [query.commands, query.commands, query.states])
    commands[:, -1:] = np.where(report == 1, examples.truth[:, :1], commands[:, -1:])
    return _changed(
        examples,
        examples.truth + future,
        states=query.states + past,
        commands=commands + past,
        chunk=query.chunk + future,
    )


def _corrupt(fold: Fold, rng: np.random.Generator, examples: Examples) -> Examples:
    """Gives each query one of the faults in FAULT_SHARES, on some or all of its arms."""
    query, normalizer = examples.query, fold.graph.normalizer
    chunk, history = query.chunk, query.states.shape[1]
    count, length = chunk.shape[:2]
    kind = rng.choice(len(FAULT_SHARES), (count, 1, 1, 1), p=list(FAULT_SHARES.values()))
    ramp = np.linspace(0, 1, length)[:, None, None]

    def bernoulli(share: float) -> np.ndarray:
        return rng.random((count, 1, 1, 1)) < share

    all_arms = bernoulli(0.7)
    arms = all_arms | (np.arange(normalizer.arms)[:, None] == rng.integers(normalizer.arms, size=(count, 1, 1, 1)))
    columns = arms & (bernoulli(0.5) | (np.arange(chunk.shape[-1]) < normalizer.joints))
    swerve = random_directions(fold, rng, count) * _log_uniform(rng, count, 0.7, 4.5)
    late = delay(query, np.ceil(rng.uniform(0.15, 0.5 + 0.5 * bernoulli(0.3).ravel()) * history).astype(int))
    steps = np.ceil(rng.uniform(0.15, 0.6, (count, 1)) * history).astype(int)
    waiting = chunk[np.arange(count)[:, None], np.maximum(np.arange(length) - steps, 0)]
    anchor = np.where(bernoulli(0.6), chunk[:, :1], query.states[:, -1:])
    shrinks = bernoulli(0.85)
    gain = np.where(shrinks, rng.uniform(-0.3, 0.55, (count, 1, 1, 1)).clip(0), _log_uniform(rng, count, 1.8, 3))
    elsewhere = fold.demonstrated(rng, count, length).truth
    corrupted = {
        "clean": chunk,
        "veer": chunk + swerve * np.where(bernoulli(0.85), ramp ** _log_uniform(rng, count, 0.7, 1.6), 1),
        "lag": np.where(bernoulli(0.7), late, waiting),
        "scale": anchor + gain * (chunk - anchor),
        "foreign": chunk[:, :1] + elsewhere - elsewhere[:, :1],
        "displaced": chunk + 1.5 * swerve,
    }
    chunk = np.where(columns, np.choose(kind, [corrupted[name] for name in FAULT_SHARES]), chunk)

    # A displaced arm has really gone astray, so its history shows it, and the truth leads back in a second.
    displacement = 1.5 * swerve * (columns & (kind == list(FAULT_SHARES).index("displaced")))
    past = displacement * np.where(bernoulli(0.5), np.linspace(0, 1, history)[:, None, None], 1)
    back = (1 + np.cos(np.pi * np.minimum(np.arange(length) / fold.graph.fps, 1)))[:, None, None] / 2
    return _changed(
        replace(examples, clean=kind.ravel() == 0),
        examples.truth + displacement * back,
        states=query.states + past,
        commands=query.commands + past,
        chunk=chunk,
    )


def _corrupt_context(fold: Fold, rng: np.random.Generator, examples: Examples) -> Examples:
    """Shortens some histories, blurs some instructions, and gives a right, wrong or no memory."""
    query, graph = examples.query, fold.graph
    count, history = query.states.shape[:2]
    seen = np.where(rng.random(count) < 0.35, rng.integers(-history // 4, history, count).clip(0), history)
    seen = np.minimum(seen, query.seen)
    visible = np.arange(count)[:, None], np.maximum(np.arange(history), history - 1 - seen[:, None])

    blur = rng.uniform(-3, 1, (count, 1)).clip(0)
    tasks = (1 - blur) * query.tasks + blur * rng.dirichlet(np.full(query.tasks.shape[1], 0.3), count)

    # A correct memory is near the true progress; a third of memories are far from it.
    draw = rng.random((count, 1))
    goal = examples.progress[:, None] + rng.normal(0, np.where(draw < 0.2, 0.3, 0.04))
    pool = rng.integers(len(graph), size=(count, 50 * RETRIEVAL.segments))
    miss = np.abs(graph.progress[pool] - goal) + 0.1 * (graph.task[pool] != examples.task[:, None])
    memory = np.take_along_axis(pool, miss.argpartition(RETRIEVAL.segments)[:, : RETRIEVAL.segments], 1)
    memory = np.where(draw < 0.6, memory, -1)
    misled = RetrievalQuery(
        query.states[visible], query.commands[visible], seen, query.chunk, tasks.astype(np.float32), memory
    )
    return replace(examples, query=misled)
