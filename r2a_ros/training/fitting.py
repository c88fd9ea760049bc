"""Fits the three networks: the retriever, then the gate with the retriever frozen, then the denoiser."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss
from tqdm import trange

from r2a_ros.arrays import Floats
from r2a_ros.method.rectifier import NOISE_LEVELS, Denoiser, make_scheduler
from r2a_ros.method.retrieval.harmonizer import Harmonizer, bezier_basis, blend
from r2a_ros.method.retrieval.retriever import Retrieval, Retriever
from r2a_ros.method.retrieval.search import CHUNK, COMMAND, KNOTS, RETRIEVED, Candidates, find_candidates, knot_steps
from r2a_ros.method.starts import Starts
from r2a_ros.training.corruption import draw
from r2a_ros.training.examples import Examples, Fold

BATCH = 24
PROGRESS_SPREAD = 0.05
POSE_SPREAD = 0.35
"""In `Normalizer.unit`, which makes it about 0.1 rad on an ALOHA."""
POINTWISE, RANKING = 0.3, 0.7
RESTRAINT = 0.7
"""What moving a sound chunk costs, beside its error. Only a move nearly straight at the truth pays."""


@dataclass(frozen=True)
class TrainingConfig:
    """`steps` are the retriever's, and the other networks train in proportion. The rest is for ablations."""

    steps: int = 2000
    messages: bool = True
    ranking: bool = True


def device() -> torch.device:
    """Where the networks are trained."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit_retriever(folds: Sequence[Fold], rng: np.random.Generator, config: TrainingConfig) -> Retriever:
    """Teaches the belief to find the true place, and the shortlist to predict the true chunk."""
    retriever = Retriever(folds[0].graph.normalizer).to(device())
    if not config.messages:
        for parameter in retriever.modulate.requires_grad_(False).parameters():
            parameter.zero_()
    joints = folds[0].graph.normalizer.joints
    carry = torch.linspace(1, 0.5, KNOTS, device=device())[:, None, None]

    def loss(step: int) -> Tensor:
        fold = folds[step % len(folds)]
        examples = draw(fold, rng, BATCH)
        candidates = find_candidates(fold.graph, examples.query)
        found: Retrieval = retriever(candidates)
        truth = _truth(fold, examples)
        closeness = _closeness(fold, examples, candidates, truth)
        pointwise = binary_cross_entropy_with_logits(found.logits, closeness.exp())
        ranking = -(closeness.softmax(1) * found.logits.log_softmax(1)).sum(1).mean()
        mean = torch.einsum("br,br...->b...", found.weights, _tensor(found.shortlist[:, :RETRIEVED]))
        reference = mean[:, CHUNK:] + carry * (_tensor(candidates.track) - mean)[:, COMMAND, None]
        return (
            POINTWISE * pointwise
            + RANKING * config.ranking * ranking
            + 3 * _error(reference[..., :joints], truth).mean()
        )

    _optimize("Retriever", retriever, loss, config.steps, 4e-3)
    return retriever


def fit_harmonizers(
    folds: Sequence[Fold], retriever: Retriever, rng: np.random.Generator, steps: int
) -> tuple[Harmonizer, Harmonizer]:
    """Our gate, which learns to bring spoiled chunks back to the truth and to leave sound ones alone, and the paper's.

    The paper's is the baseline of `r2a eval`. It follows absolute poses, and has no reason to stand aside.
    """
    harmonizer, published = (Harmonizer(folds[0].graph.normalizer).to(device()) for _ in range(2))
    published.reach.fill_(torch.inf)
    published.anchoring.zero_()
    count = max(steps // 4, len(folds))
    stores: list[Tensor] = []
    for step in trange(count, desc="Retrieving"):
        fold = folds[step % len(folds)]
        examples = draw(fold, rng, 2 * BATCH)
        candidates = find_candidates(fold.graph, examples.query)
        with torch.no_grad():
            found: Retrieval = retriever(candidates)
        track, mean = (_tensor(poses[..., : harmonizer.joints]) for poses in (candidates.track, found.mean))
        poses = track[:, CHUNK:], mean[:, CHUNK:], (track - mean)[:, COMMAND], _truth(fold, examples)
        sound = torch.as_tensor(examples.sound, device=device())
        batch = (*harmonizer.describe(candidates, found), *poses, sound, _tensor(found.distance))
        # Kept one by one, the batches would pin the freed memory between them: gigabytes in all.
        stores = stores or [part.new_empty(count, *part.shape) for part in batch]
        for store, part in zip(stores, batch, strict=True):
            store[step] = part
    *columns, distances = (store.flatten(0, 1) for store in stores)
    harmonizer.reach.fill_(max(1.0, distances[columns[-1]].quantile(0.99).item()))
    basis = _tensor(bezier_basis(np.linspace(0, 1, KNOTS)))

    def loss(network: Harmonizer, step: int) -> Tensor:
        picks = torch.as_tensor(rng.integers(len(distances), size=128), device=device())
        joints, arms, chunk, mean, offset, truth, sound = (column[picks] for column in columns)
        curves, sound = network(joints, arms), sound & (network is harmonizer)
        reference, gate = blend(curves, basis, mean, offset)
        actions = chunk + gate * (reference - chunk)
        errors = [(guess - truth).norm(dim=-1).mean(1) for guess in (reference.detach(), chunk)]
        better = (errors[0] < errors[1]) & ~sound[:, None]
        trust = binary_cross_entropy_with_logits(curves.trust, better.float())
        cost = _error(actions, truth) + RESTRAINT * sound * _error(actions, chunk)
        return (cost + 0.05 * _error(reference, truth)).mean() + 0.02 * trust

    for name, network in (("Gate", harmonizer), ("Baseline's gate", published)):
        _optimize(name, network, partial(loss, network), steps, 3e-3)
    return harmonizer, published


def fit_denoiser(groups: Sequence[Starts], rng: np.random.Generator, steps: int) -> Denoiser:
    """Teaches the diffusion model each group's start poses."""
    standard = np.concatenate([(starts.joints - starts.mean) / starts.spread for starts in groups])
    conditions = np.concatenate([np.tile(starts.condition, (len(starts.joints), 1)) for starts in groups])
    denoiser, scheduler = Denoiser(standard.shape[1]).to(device()), make_scheduler()

    def loss(step: int) -> Tensor:
        picks = rng.integers(len(standard), size=128)
        clean, condition, noise = (
            _tensor(array) for array in (standard[picks], conditions[picks], rng.normal(size=standard[picks].shape))
        )
        levels = torch.as_tensor(rng.integers(NOISE_LEVELS, size=len(picks)), device=device())
        return mse_loss(denoiser(scheduler.add_noise(clean, noise, levels), levels, condition), clean)

    _optimize("Rectifier", denoiser, loss, steps, 2e-3)
    return denoiser


def _tensor(array: Floats) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device())


def _optimize(name: str, network: nn.Module, loss: Callable[[int], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    for step in trange(steps, desc=name):
        optimizer.param_groups[0]["lr"] = rate * min((step + 1) / (0.05 * steps), 1 - step / steps)
        optimizer.zero_grad()
        loss(step).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()


def _truth(fold: Fold, examples: Examples) -> Tensor:
    """The demonstrated joints (B, K, A, J) at the knots."""
    knots = knot_steps(fold.graph, examples.truth.shape[1])
    return _tensor(examples.truth[:, knots, :, : fold.graph.normalizer.joints])


def _error(joints: Tensor, truth: Tensor) -> Tensor:
    """The mean over the knots of the norm over all joints, (B,)."""
    return ((joints - truth).square().sum((2, 3)) + 1e-6).sqrt().mean(1)


def _closeness(fold: Fold, examples: Examples, candidates: Candidates, truth: Tensor) -> Tensor:
    """The log of each candidate's target (B, N, A): near in progress and in joints, and of the same task."""
    graph = fold.graph
    penalty = np.square((graph.progress[candidates.nodes] - examples.progress[:, None]) / PROGRESS_SPREAD)
    penalty += 8 * (graph.task[candidates.nodes] != examples.task[:, None]) + 1e4 * ~candidates.fresh
    segments = _tensor(candidates.tracks[:, :, CHUNK:, :, : truth.shape[-1]])
    apart = (segments - truth[:, None]).square().sum(-1).mean(2) / POSE_SPREAD**2
    return -(apart + _tensor(penalty[..., None])) / 2
