"""Trains a model from demonstrations."""

from collections.abc import Sequence

import numpy as np
import torch

from r2a_ros.arrays import Indices
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.authority import Authority
from r2a_ros.method.instructions import number_tasks
from r2a_ros.method.layers import one_thread
from r2a_ros.method.normalizer import Normalizer, measure_scales
from r2a_ros.method.retrieval.model import RetrievalModel
from r2a_ros.method.starts import Starts
from r2a_ros.method.store.folder import Model
from r2a_ros.robot.description import Robot
from r2a_ros.training.corpus import require_learnable
from r2a_ros.training.examples import Fold, Proposals, TrainingSet
from r2a_ros.training.fitting import TrainingConfig, fit_denoiser, fit_harmonizers, fit_retriever
from r2a_ros.training.report import Report, make_report, set_caution

HELD_OUT = 0.1
FOLDS = 5


def train(
    robot: Robot,
    demonstrations: Sequence[Demonstration],
    proposals: Proposals | None = None,
    seed: int = 0,
    config: TrainingConfig = TrainingConfig(),  # noqa: B008
) -> tuple[Model, Report]:
    """A model and its held-out figures. Raises DataError if there is too little to learn from.

    The held-out demonstrations take no part in what is scored. They join the graph afterwards.
    """
    require_learnable(robot, demonstrations)
    with one_thread(), torch.random.fork_rng():
        torch.manual_seed(seed)
        return _train(robot, demonstrations, proposals, np.random.default_rng(seed), config)


def _train(
    robot: Robot,
    demonstrations: Sequence[Demonstration],
    proposals: Proposals | None,
    rng: np.random.Generator,
    config: TrainingConfig,
) -> tuple[Model, Report]:
    instructions, tasks = number_tasks([demo.instruction for demo in demonstrations])
    kept, held_out = split(tasks, rng)
    scales = measure_scales(robot, [demonstrations[index] for index in kept])
    source = TrainingSet(demonstrations, tasks, Normalizer(robot, **scales), proposals)
    parts = [kept[start::FOLDS] for start in range(min(FOLDS, len(kept)))]
    folds = [Fold(source, part, np.setdiff1d(kept, part)) for part in parts]
    retriever = fit_retriever(folds, rng, config)
    harmonizer, published = fit_harmonizers(folds, retriever, rng, 3 * config.steps, config.paper_gate)
    test = Fold(source, held_out, np.sort(kept))
    retrieval = RetrievalModel(test.graph, retriever.cpu(), harmonizer.cpu())
    authority = Authority(robot, [demonstrations[index] for index in kept])
    effect = set_caution(retrieval, authority, test, rng) if test.replayed else None
    report = make_report(retrieval, authority, test, len(held_out), folds, rng, effect)

    groups = [np.flatnonzero(tasks == task) for task in range(len(instructions))]
    groups.append(np.arange(len(demonstrations)))
    starts = [Starts(robot, [demonstrations[index] for index in group.tolist()], source.normalizer) for group in groups]
    denoiser = fit_denoiser(starts, rng, config.steps).cpu()

    weights = {f"scales.{name}": value for name, value in scales.items()}
    networks = {"retriever": retriever, "harmonizer": harmonizer, "denoiser": denoiser}
    if published is not None:
        networks["published"] = published.cpu()
    for part, network in networks.items():
        weights |= {f"{part}.{name}": value.numpy() for name, value in network.state_dict().items()}
    return Model(robot, demonstrations, weights), report


def split(tasks: Indices, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The demonstrations to train on, task by task, and those to hold out, spread evenly over the tasks."""
    order = np.lexsort((rng.random(len(tasks)), tasks))
    count = max(round(HELD_OUT * len(tasks)), 1)
    indices = (np.arange(count) * 2 + 1) * len(tasks) // (2 * count)
    return np.delete(order, indices), order[indices]
