"""The query-conditioned GNN that locates the arms in the graph and picks the segments to follow.

Shapes are named as in `search`. No weight depends on the number of nodes, tasks or demonstrations.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch_geometric.utils import scatter

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.layers import Perceptron
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.graph import RELATION
from r2a_ros.method.retrieval.search import COMMAND, NOW, RETRIEVED, TRACK, Candidates

WIDTH = 32
ROUNDS = 3
SHORTLIST = 24
RELATIONS = int(RELATION.max()) + 1
EXCLUDED = -1e4


@dataclass(frozen=True)
class Retrieval:
    """Where a batch of queries is, and what the demonstrations did from there.

    `logits` (B, N, A) locate each arm and `belief` (B, N) the robot. `listed` (B, SHORTLIST) are places
    among the candidates, best first, and `weights` (B, RETRIEVED) the shares of the first ones.
    `shortlist` (B, SHORTLIST, TRACK, A, C) holds their tracks, and `mean` (B, TRACK, A, C) the weighted
    average. `distance` (B,) is how far the joints, measured or commanded, are from the nearest candidate's.
    """

    logits: Tensor
    weights: Tensor
    belief: Floats
    listed: Indices
    shortlist: Floats
    mean: Floats
    distance: Floats


class Retriever(nn.Module):
    """Scores candidates for each arm by message passing, then ranks them for all arms together."""

    def __init__(self, normalizer: Normalizer) -> None:
        super().__init__()
        is_joint = np.arange(normalizer.used.shape[1]) < normalizer.joints
        parts = np.stack([is_joint, ~is_joint / np.sum(~is_joint)], 1)
        grouping = np.einsum("tu,ab,cp->tacbup", np.eye(TRACK), np.eye(normalizer.arms), parts)
        self._grouping = grouping.reshape(-1, normalizer.arms * 2 * TRACK).astype(np.float32)
        self.encode_node = Perceptron(4 * TRACK + 4, 2 * WIDTH, WIDTH)
        self.encode_query = Perceptron(2 * TRACK + 3 + WIDTH, 2 * WIDTH, WIDTH)
        self.modulate = nn.Linear(WIDTH, RELATIONS * WIDTH)
        self.update = nn.Linear(2 * WIDTH, WIDTH)
        self.score = Perceptron(WIDTH, WIDTH, 1)
        self.rescore = Perceptron(WIDTH + 3, WIDTH, 1)

    def forward(self, candidates: Candidates) -> Retrieval:
        """Locates each query among its candidates."""
        device = self.update.weight.device
        about_nodes, about_query, distances = self._describe(candidates)
        (_, count, arms, _), (source, target) = about_nodes.shape, candidates.edges
        kinds = (target // (count * arms) * arms + target % arms) * RELATIONS + candidates.relations
        nodes, query, repeats, *edges = (
            torch.from_numpy(array).to(device)
            for array in (about_nodes, about_query, ~candidates.fresh[..., None], source, target, kinds)
        )
        nodes = self.encode_node(nodes)
        query = self.encode_query(torch.cat([query, nodes.amax(1)], -1))
        nodes = self._pass_messages(nodes + query.unsqueeze(1), query, *edges)
        logits = self.score(nodes).squeeze(3).masked_fill(repeats, EXCLUDED)

        # Both arms follow the same moment of the same demonstration, which keeps a hand-over in step.
        paired = logits.mean(2)
        belief = paired.softmax(1).numpy(force=True)
        places = paired.topk(SHORTLIST).indices
        task, progress = candidates.prior[..., 0], candidates.prior[..., 1]
        progress_gap = np.abs(progress - (belief * progress).sum(1, keepdims=True))
        cues = torch.from_numpy(np.array([10 * progress_gap, _level(distances), task]).transpose(1, 2, 0)).to(device)
        scores = paired + self.rescore(torch.cat([nodes.sum(2), cues], -1)).squeeze(2)
        scores, order = scores.gather(1, places).sort(descending=True)
        listed = places.gather(1, order).numpy(force=True)
        weights = scores[:, :RETRIEVED].softmax(1)
        shortlist = candidates.tracks[np.arange(len(listed))[:, None], listed]
        mean = weighted(weights.numpy(force=True), shortlist[:, :RETRIEVED])
        return Retrieval(logits, weights, belief, listed, shortlist, mean, np.sqrt(distances.min(1)))

    def _describe(self, candidates: Candidates) -> tuple[Floats, Floats, Floats]:
        """Features of the nodes (B, N, A, ...) and queries (B, A, ...), and squared start distances (B, N).

        A node is described only by how it differs from the query, so new demonstrations need no training.
        """
        gap = candidates.tracks - candidates.track[:, None]
        apart, unlike = self._squares(gap), self._squares(gap - gap[:, :, COMMAND, None])
        motion = self._squares(candidates.track - candidates.track[:, COMMAND, None])
        arms = motion.shape[1]
        return (
            np.concatenate([_level(apart), _level(unlike), candidates.prior[:, :, None].repeat(arms, 2)], -1),
            np.concatenate([_level(motion), candidates.context[:, None].repeat(arms, 1)], -1),
            np.maximum(apart[..., 2 * NOW].sum(-1), apart[..., 2 * COMMAND].sum(-1)),
        )

    def _squares(self, gap: Floats) -> Floats:
        """Squared lengths (..., A, 2 * TRACK) of gaps (..., TRACK, A, C): joints and grippers by moment."""
        squares = np.square(gap).reshape(-1, len(self._grouping)) @ self._grouping
        return squares.reshape(*gap.shape[:-3], -1, 2 * TRACK)

    def _pass_messages(self, nodes: Tensor, query: Tensor, source: Tensor, target: Tensor, kinds: Tensor) -> Tensor:
        """ROUNDS with shared weights, in which each of the B * A * RELATIONS `kinds` of message has its own gain."""
        gain = self.modulate(query).view(-1, WIDTH).index_select(0, kinds)
        shape, weight, bias = nodes.shape, self.update.weight, self.update.bias
        nodes = nodes.view(-1, WIDTH)
        for _ in range(ROUNDS):
            heard = scatter(nodes.index_select(0, source) * gain, target, dim_size=shape[:-1].numel())
            nodes = nodes + linear(torch.cat([nodes, heard.clamp(-1, 1)], 1), weight, bias).relu_()
        return nodes.view(shape)


def weighted(weights: Floats, poses: Floats) -> Floats:
    """The mean (B, ...) of poses (B, RETRIEVED, ...) under `weights` (B, RETRIEVED)."""
    return (weights[:, None] @ poses.reshape(*weights.shape, -1)).reshape(len(poses), *poses.shape[2:])


def _level(square: Floats) -> Floats:
    """A squared distance on a logarithmic scale of about -1 to 1."""
    return np.log(square + 1e-3) * 0.25 + 0.5
