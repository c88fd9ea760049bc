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
from r2a_ros.method.retrieval.retriever import Retriever, RetrieverOutput
from r2a_ros.method.retrieval.search import Candidates, find_candidates, knot_steps
from r2a_ros.method.retrieval.shapes import CHUNK, COMMAND, KNOTS
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.method.starts import Starts
from r2a_ros.training.corruption import sample_batch
from r2a_ros.training.examples import Examples, Fold

BATCH = 24
PROGRESS_SPREAD = 0.05
POSITION_SPREAD = 0.35
"""In `Normalizer.unit`, which makes it about 0.1 rad on an ALOHA."""
POINTWISE, RANKING = 0.3, 0.7
RESTRAINT = 0.7
"""What moving a clean chunk costs, beside its error. Only a move nearly straight at the truth pays."""


@dataclass(frozen=True)
class TrainingConfig:
    """`steps` are the retriever's, and the other networks train in proportion.

    `messages` and `ranking` are for ablations.
    """

    steps: int = 2000
    messages: bool = True
    ranking: bool = True
    paper_gate: bool = False
    """Also train the paper's gate, which `r2a eval` needs for its `paper` baseline. It changes no other weight."""


def device() -> torch.device:
    """Where the networks are trained."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit_retriever(folds: Sequence[Fold], rng: np.random.Generator, config: TrainingConfig) -> Retriever:
    """Teaches the belief to find the true moment, and the shortlist to predict the true chunk."""
    retriever = Retriever(folds[0].graph.normalizer).to(device())
    if not config.messages:
        for parameter in retriever.modulate.requires_grad_(False).parameters():
            parameter.zero_()
    joints = folds[0].graph.normalizer.joints
    carry = torch.linspace(1, 0.5, KNOTS, device=device())[:, None, None]

    def loss(step: int) -> Tensor:
        fold = folds[step % len(folds)]
        examples = sample_batch(fold, rng, BATCH)
        candidates = find_candidates(fold.graph, examples.query)
        retrieved: RetrieverOutput = retriever(candidates)
        truth = _truth(fold, examples)
        log_targets = _log_targets(fold, examples, candidates, truth)
        pointwise = binary_cross_entropy_with_logits(retrieved.logits, log_targets.exp())
        ranking = -(log_targets.softmax(1) * retrieved.logits.log_softmax(1)).sum(1).mean()
        mean = torch.einsum("br,br...->b...", retrieved.weights, _tensor(retrieved.shortlist[:, : RETRIEVAL.segments]))
        reference = mean[:, CHUNK:] + carry * (_tensor(candidates.track) - mean)[:, COMMAND, None]
        return (
            POINTWISE * pointwise
            + RANKING * config.ranking * ranking
            + 3 * _error(reference[..., :joints], truth).mean()
        )

    _optimize("Retriever", retriever, loss, config.steps, 4e-3)
    return retriever


def fit_harmonizers(
    folds: Sequence[Fold], retriever: Retriever, rng: np.random.Generator, steps: int, paper_gate: bool
) -> tuple[Harmonizer, Harmonizer | None]:
    """Our gate, and with `paper_gate` the paper's.

    Ours learns to bring corrupted chunks back to the truth and to leave clean ones alone. The paper's is the baseline
    of `r2a eval`: it follows absolute positions, and has no reason to stand aside.
    """
    harmonizer, published = (Harmonizer(folds[0].graph.normalizer).to(device()) for _ in range(2))
    published.reach.fill_(torch.inf)
    published.anchoring.zero_()
    count = max(steps // 4, len(folds))
    stores: list[Tensor] = []
    for step in trange(count, desc="Retrieving", disable=None):
        fold = folds[step % len(folds)]
        examples = sample_batch(fold, rng, 2 * BATCH)
        candidates = find_candidates(fold.graph, examples.query)
        with torch.no_grad():
            retrieved: RetrieverOutput = retriever(candidates)
        track, mean = (_tensor(positions[..., : harmonizer.joints]) for positions in (candidates.track, retrieved.mean))
        positions = track[:, CHUNK:], mean[:, CHUNK:], (track - mean)[:, COMMAND], _truth(fold, examples)
        clean = torch.as_tensor(examples.clean, device=device())
        batch = (*harmonizer.describe(candidates, retrieved), *positions, clean, _tensor(retrieved.distance))
        # Kept one by one, the batches would pin the freed memory between them: gigabytes in all.
        stores = stores or [part.new_empty(count, *part.shape) for part in batch]
        for store, part in zip(stores, batch, strict=True):
            store[step] = part
    *columns, distances = (store.flatten(0, 1) for store in stores)
    harmonizer.reach.fill_(max(1.0, distances[columns[-1]].quantile(0.99).item()))
    basis = _tensor(bezier_basis(np.linspace(0, 1, KNOTS)))

    # Both gates are always built and dealt batches, so that `paper_gate` shifts no later random number.
    our_batches, paper_batches = torch.as_tensor(rng.integers(len(distances), size=(2, steps, 128)), device=device())

    def loss(network: Harmonizer, batches: Tensor, step: int) -> Tensor:
        picks = batches[step]
        joints, arms, chunk, mean, offset, truth, clean = (column[picks] for column in columns)
        curves, clean = network(joints, arms), clean & (network is harmonizer)
        reference, gate = blend(curves, basis, mean, offset)
        actions = chunk + gate * (reference - chunk)
        errors = [(estimate - truth).norm(dim=-1).mean(1) for estimate in (reference.detach(), chunk)]
        better = (errors[0] < errors[1]) & ~clean[:, None]
        trust = binary_cross_entropy_with_logits(curves.trust, better.float())
        cost = _error(actions, truth) + RESTRAINT * clean * _error(actions, chunk)
        return (cost + 0.05 * _error(reference, truth)).mean() + 0.02 * trust

    _optimize("Gate", harmonizer, partial(loss, harmonizer, our_batches), steps, 3e-3)
    if not paper_gate:
        return harmonizer, None
    _optimize("Paper's gate", published, partial(loss, published, paper_batches), steps, 3e-3)
    return harmonizer, published


def fit_denoiser(groups: Sequence[Starts], rng: np.random.Generator, steps: int) -> Denoiser:
    """Teaches the diffusion model each group's start poses."""
    standardized = np.concatenate([(starts.joints - starts.mean) / starts.spread for starts in groups])
    conditions = np.concatenate([np.tile(starts.condition, (len(starts.joints), 1)) for starts in groups])
    denoiser, scheduler = Denoiser(standardized.shape[1]).to(device()), make_scheduler()

    def loss(step: int) -> Tensor:
        picks = rng.integers(len(standardized), size=128)
        clean, condition, noise = (
            _tensor(array)
            for array in (standardized[picks], conditions[picks], rng.normal(size=standardized[picks].shape))
        )
        levels = torch.as_tensor(rng.integers(NOISE_LEVELS, size=len(picks)), device=device())
        return mse_loss(denoiser(scheduler.add_noise(clean, noise, levels), levels, condition), clean)

    _optimize("Rectifier", denoiser, loss, steps, 2e-3)
    return denoiser


def _tensor(array: Floats) -> Tensor:
    return torch.as_tensor(array, dtype=torch.float32, device=device())


def _optimize(name: str, network: nn.Module, loss: Callable[[int], Tensor], steps: int, rate: float) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    for step in trange(steps, desc=name, disable=None):
        optimizer.param_groups[0]["lr"] = rate * min((step + 1) / (0.05 * steps), 1 - step / steps)
        optimizer.zero_grad()
        loss(step).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()


def _truth(fold: Fold, examples: Examples) -> Tensor:
    """The demonstrated joints (B, KNOTS, A, J) at the knots."""
    knots = knot_steps(fold.graph, examples.truth.shape[1])
    return _tensor(examples.truth[:, knots, :, : fold.graph.normalizer.joints])


def _error(joints: Tensor, truth: Tensor) -> Tensor:
    """The mean over the knots of the norm over all joints, (B,)."""
    return ((joints - truth).square().sum((2, 3)) + 1e-6).sqrt().mean(1)


def _log_targets(fold: Fold, examples: Examples, candidates: Candidates, truth: Tensor) -> Tensor:
    """The log of each candidate's target (B, N, A): near in progress and in joints, and of the same task."""
    graph = fold.graph
    penalty = np.square((graph.progress[candidates.nodes] - examples.progress[:, None]) / PROGRESS_SPREAD)
    penalty += 8 * (graph.task[candidates.nodes] != examples.task[:, None]) + 1e4 * ~candidates.is_first
    segments = _tensor(candidates.tracks[:, :, CHUNK:, :, : truth.shape[-1]])
    position_error = (segments - truth[:, None]).square().sum(-1).mean(2) / POSITION_SPREAD**2
    return -(position_error + _tensor(penalty[..., None])) / 2
