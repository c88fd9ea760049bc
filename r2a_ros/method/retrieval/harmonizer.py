"""The learned gate: executed = policy + gate * (reference - policy), for arm joints only.

Unlike the paper's, our reference starts at the last command and joins the retrieved poses along the
chunk, at a learned pace. Gate and pace are Bézier curves, so both are smooth and stay within 0 and 1.
Shapes are named as in `search`.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from r2a_ros.arrays import Floats
from r2a_ros.method.layers import Perceptron
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.retriever import SHORTLIST, Retrieval
from r2a_ros.method.retrieval.search import CHUNK, COMMAND, KNOTS, RETRIEVED, TRACK, Candidates

WIDTH = 64
POINTS = 5
JOINT_FEATURES = 2 * TRACK + 4 * KNOTS + 1
ARM_FEATURES = TRACK + 5


class Curves(NamedTuple):
    """Control points (B, POINTS, A, J), and the logit (B, A) that the reference is the better guide.

    `carry` is the share of the arm's present offset from the retrieved poses that the reference keeps.
    """

    gate: Tensor
    carry: Tensor
    trust: Tensor


def bezier_basis(phase: Floats) -> Floats:
    """The weights (len(phase), POINTS) of the control points, at phases from 0 to 1."""
    order = np.arange(POINTS)
    counts = [math.comb(POINTS - 1, k) for k in range(POINTS)]
    return (counts * phase[:, None] ** order * (1 - phase[:, None]) ** order[::-1]).astype(np.float32)


def blend(curves: Curves, basis: Tensor, poses: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
    """The reference and gate (B, H, A, J), from retrieved `poses` like them and an `offset` (B, A, J)."""
    bases = basis.expand(poses.shape[0], -1, -1)
    gate, carry = (bases.bmm(points.flatten(2)).view(poses.shape) for points in (curves.gate, curves.carry))
    return poses.addcmul(carry, offset.unsqueeze(1)), gate


class Harmonizer(nn.Module):
    """Judges each joint with shared weights, in the light of its arm and of the whole robot."""

    reach: Tensor
    """The distance from the graph within which nearly all unseen demonstrations stay."""
    anchoring: Tensor
    """1, or 0 for the paper's reference, which is the retrieved poses as they are."""
    caution: Tensor
    """Taken off the logit of trust, so that only surer corrections are made."""

    def __init__(self, normalizer: Normalizer) -> None:
        super().__init__()
        self.joints = normalizer.joints
        self.register_buffer("reach", torch.ones(()))
        self.register_buffer("anchoring", torch.ones(()))
        self.register_buffer("caution", torch.zeros(()))
        self.identity = nn.Parameter(torch.zeros(normalizer.arms, self.joints, WIDTH))
        self.encode = Perceptron(JOINT_FEATURES, 2 * WIDTH, WIDTH)
        self.summarize = Perceptron(3 * WIDTH + ARM_FEATURES, 2 * WIDTH, WIDTH + 1)
        self.shape = Perceptron(2 * WIDTH, 2 * WIDTH, 2 * POINTS)

    def describe(self, candidates: Candidates, found: Retrieval) -> tuple[Tensor, Tensor]:
        """The evidence about each joint (B, A, J, JOINT_FEATURES) and each arm (B, A, ARM_FEATURES)."""
        # From here on, time is the last axis.
        track = candidates.track[..., : self.joints].transpose(0, 2, 3, 1)
        mean = found.mean[..., : self.joints].transpose(0, 2, 3, 1)
        others = found.shortlist[..., : self.joints].transpose(0, 3, 1, 4, 2)
        others, deviation = np.subtract(others, mean[:, :, None], order="C"), track - mean
        offset = deviation[..., COMMAND, None]
        motion, discrepancy = track - track[..., COMMAND, None], offset - deviation
        # A joint's evidence reads the same whichever way the joint is mounted.
        side = np.copysign(1, discrepancy[..., CHUNK:].sum(-1, keepdims=True))
        signed = np.concatenate([motion, discrepancy, offset, _unexplained(deviation, others)], -1) * side
        variation = np.abs(others[..., CHUNK:] - others[..., COMMAND, None])
        spreads = [part[:, :, :RETRIEVED].sum(2) / RETRIEVED for part in (np.abs(others[..., CHUNK:]), variation)]
        joints = np.arcsinh(10 * np.concatenate([signed, *spreads, variation.max(2)], -1))

        peak = np.square(found.weights.numpy(force=True)).sum(1)
        overall = np.column_stack([candidates.context, np.log1p(found.distance), peak])
        grippers = np.abs(found.mean - candidates.track)[..., self.joints :].max(-1).swapaxes(1, 2)
        arms = np.concatenate([grippers, overall[:, None].repeat(grippers.shape[1], 1)], -1)
        device = self.reach.device
        return torch.from_numpy(joints).to(device), torch.from_numpy(arms).to(device)

    def forward(self, joints: Tensor, arms: Tensor) -> Curves:
        """The curves for the evidence from `describe`."""
        each = self.encode(joints) + self.identity
        arm = each.mean(2)
        robot = arm.mean(1, keepdim=True).expand_as(arm)
        summary = self.summarize(torch.cat([arm, each.amax(2), robot, arms], -1))
        trust = summary[..., 0] - self.caution
        points = self.shape(torch.cat([each, summary[:, :, None, 1:].expand_as(each)], -1))
        shape, carry = points.sigmoid().permute(0, 3, 1, 2).chunk(2, 1)
        carry = torch.cat([torch.ones_like(carry[:, :1]), carry[:, 1:]], 1)
        return Curves(shape * trust.sigmoid()[:, None, :, None], carry * self.anchoring, trust)

    def familiarity(self, distance: Floats) -> Floats:
        """1 within `reach` of the graph, falling to 0 at twice that."""
        return np.minimum(np.maximum(2 - distance / self.reach.item(), 0), 1)


def _unexplained(deviation: Floats, others: Floats) -> Floats:
    """What is left of the chunk's deviation (B, A, J, TRACK) after a ridge fit to the shortlist's.

    A policy that reaches for an object in a new place deviates as demonstrations do, and leaves little.
    """
    basis = others.reshape(*others.shape[:3], -1)
    gram = basis @ basis.swapaxes(2, 3)
    diagonal = np.einsum("...ii->...i", gram)
    diagonal += 0.1 / SHORTLIST * diagonal.sum(-1, keepdims=True) + 1e-3
    mix = np.linalg.solve(gram, basis @ deviation.reshape(*deviation.shape[:2], -1, 1))
    return (deviation - (mix.swapaxes(2, 3) @ basis).reshape(deviation.shape))[..., CHUNK:]
