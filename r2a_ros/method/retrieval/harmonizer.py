"""The learned gate: executed = policy + gate * (reference - policy), for arm joints only.

Unlike the paper's, our reference starts at the last command and joins the retrieved positions along the
chunk, at a learned pace. Gate and pace are Bézier curves, so both are smooth and stay within 0 and 1.
Shapes are named as in `shapes`.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from r2a_ros.arrays import Floats
from r2a_ros.method.layers import Perceptron
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.retriever import RetrieverOutput
from r2a_ros.method.retrieval.search import Candidates
from r2a_ros.method.retrieval.shapes import (
    ARM_FEATURES,
    CHUNK,
    COMMAND,
    CONTROL_POINTS,
    HARMONIZER_WIDTH,
    JOINT_FEATURES,
    TRACK,
)
from r2a_ros.method.retrieval.tuning import RETRIEVAL


class Curves(NamedTuple):
    """Two Bézier curves (B, CONTROL_POINTS, A, J), and the logit (B, A) that the reference beats the chunk.

    `carry` is the share of the arm's present offset from the retrieved positions that the reference keeps.
    """

    gate: Tensor
    carry: Tensor
    trust: Tensor


def bezier_basis(phase: Floats) -> Floats:
    """The Bernstein polynomials C(n, k) t^k (1 - t)^(n - k), as (len(phase), CONTROL_POINTS), for t from 0 to 1."""
    order = np.arange(CONTROL_POINTS)
    counts = [math.comb(CONTROL_POINTS - 1, k) for k in range(CONTROL_POINTS)]
    return (counts * phase[:, None] ** order * (1 - phase[:, None]) ** order[::-1]).astype(np.float32)


def blend(curves: Curves, basis: Tensor, positions: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
    """The reference and gate (B, H, A, J), where reference = `positions` + carry * `offset`.

    `basis` is (H, CONTROL_POINTS), and `offset` (B, A, J) is the last command less the retrieved one.
    """
    bases = basis.expand(positions.shape[0], -1, -1)
    gate, carry = (bases.bmm(points.flatten(2)).view(positions.shape) for points in (curves.gate, curves.carry))
    return positions.addcmul(carry, offset.unsqueeze(1)), gate


class Harmonizer(nn.Module):
    """Gates each joint with shared weights, in the light of its arm and of the whole robot."""

    reach: Tensor
    """The distance from the graph within which nearly all unseen demonstrations stay."""
    anchoring: Tensor
    """1, or 0 for the paper's reference, which is the retrieved positions as they are."""
    caution: Tensor
    """Taken off the logit of trust, so that only surer corrections are made."""

    def __init__(self, normalizer: Normalizer) -> None:
        super().__init__()
        self.joints = normalizer.joints
        self.register_buffer("reach", torch.ones(()))
        self.register_buffer("anchoring", torch.ones(()))
        self.register_buffer("caution", torch.zeros(()))
        self.identity = nn.Parameter(torch.zeros(normalizer.arms, self.joints, HARMONIZER_WIDTH))
        self.encode = Perceptron(JOINT_FEATURES, 2 * HARMONIZER_WIDTH, HARMONIZER_WIDTH)
        self.summarize = Perceptron(3 * HARMONIZER_WIDTH + ARM_FEATURES, 2 * HARMONIZER_WIDTH, HARMONIZER_WIDTH + 1)
        self.shape = Perceptron(2 * HARMONIZER_WIDTH, 2 * HARMONIZER_WIDTH, 2 * CONTROL_POINTS)

    def describe(self, candidates: Candidates, retrieved: RetrieverOutput) -> tuple[Tensor, Tensor]:
        """The evidence about each joint (B, A, J, JOINT_FEATURES) and each arm (B, A, ARM_FEATURES)."""
        # From here on, time is the last axis.
        track = candidates.track[..., : self.joints].transpose(0, 2, 3, 1)
        mean = retrieved.mean[..., : self.joints].transpose(0, 2, 3, 1)
        alternatives = retrieved.shortlist[..., : self.joints].transpose(0, 3, 1, 4, 2)
        alternatives, deviation = np.subtract(alternatives, mean[:, :, None], order="C"), track - mean
        offset = deviation[..., COMMAND, None]
        motion, discrepancy = track - track[..., COMMAND, None], offset - deviation
        # A joint's evidence reads the same whichever way the joint is mounted.
        sign = np.copysign(1, discrepancy[..., CHUNK:].sum(-1, keepdims=True))
        signed = np.concatenate([motion, discrepancy, offset, _ridge_residual(deviation, alternatives)], -1) * sign
        variation = np.abs(alternatives[..., CHUNK:] - alternatives[..., COMMAND, None])
        best = RETRIEVAL.segments
        spreads = [
            part.sum(2) / best for part in (np.abs(alternatives[:, :, :best, :, CHUNK:]), variation[:, :, :best])
        ]
        joints = np.arcsinh(10 * np.concatenate([signed, *spreads, variation.max(2)], -1))

        concentration = np.square(retrieved.weights.numpy(force=True)).sum(1)
        arms = np.empty((*joints.shape[:2], ARM_FEATURES), joints.dtype)
        arms[..., :TRACK] = np.abs(retrieved.mean - candidates.track)[..., self.joints :].max(-1).swapaxes(1, 2)
        arms[..., TRACK:-2] = candidates.context[:, None]
        arms[..., -2], arms[..., -1] = np.log1p(retrieved.distance)[:, None], concentration[:, None]
        device = self.reach.device
        return torch.from_numpy(joints).to(device), torch.from_numpy(arms).to(device)

    def forward(self, joints: Tensor, arms: Tensor) -> Curves:
        """The curves for the evidence from `describe`."""
        per_joint = self.encode(joints) + self.identity
        arm = per_joint.mean(2)
        robot = arm.mean(1, keepdim=True).expand_as(arm)
        summary = self.summarize(torch.cat([arm, per_joint.amax(2), robot, arms], -1))
        trust = summary[..., 0] - self.caution
        points = self.shape(torch.cat([per_joint, summary[:, :, None, 1:].expand_as(per_joint)], -1))
        shape, carry = points.sigmoid().permute(0, 3, 1, 2).chunk(2, 1)
        carry = torch.cat([torch.ones_like(carry[:, :1]), carry[:, 1:]], 1)
        return Curves(shape * trust.sigmoid()[:, None, :, None], carry * self.anchoring, trust)

    def familiarity(self, distance: Floats) -> Floats:
        """1 within `reach` of the graph, falling to 0 at twice that."""
        return np.minimum(np.maximum(2 - distance / self.reach.item(), 0), 1)


def _ridge_residual(deviation: Floats, alternatives: Floats) -> Floats:
    """What ridge regression on the shortlist's deviations leaves of the chunk's, as (B, A, J, KNOTS).

    For each arm this is d - X' (X X' + λ I)^-1 X d, with d from `deviation` (B, A, J, TRACK) and X from `alternatives`
    (B, A, S, J, TRACK). A policy that reaches for an object in a new place deviates as demonstrations do, and leaves
    little.
    """
    basis = alternatives.reshape(*alternatives.shape[:3], -1)
    gram = basis @ basis.swapaxes(2, 3)
    diagonal = gram.reshape(*gram.shape[:2], -1)[..., :: gram.shape[-1] + 1]
    diagonal += 0.1 / RETRIEVAL.shortlist * diagonal.sum(-1, keepdims=True) + 1e-3
    coefficients = np.linalg.solve(gram, basis @ deviation.reshape(*deviation.shape[:2], -1, 1))
    return (deviation - (coefficients.swapaxes(2, 3) @ basis).reshape(deviation.shape))[..., CHUNK:]
