"""The query-conditioned GNN that locates the arms in the graph and picks the segments to follow.

Shapes are named as in `shapes`. No weight depends on the number of nodes, tasks or demonstrations.
"""

import inspect
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear
from torch_geometric.nn import MessagePassing

from r2a_ros.arrays import Floats, Indices
from r2a_ros.method.layers import Perceptron
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.retrieval.search import Candidates
from r2a_ros.method.retrieval.shapes import COMMAND, NOW, RELATIONS, RETRIEVER_WIDTH, TRACK
from r2a_ros.method.retrieval.tuning import RETRIEVAL

_EXCLUDED = -1e4
"""The logit of a candidate that repeats another."""


@dataclass(frozen=True)
class RetrieverOutput:
    """Where a batch of queries is, and what the demonstrations did from there.

    `logits` (B, N, A) locate each arm and `belief` (B, N) the robot. `ranking` (B, S) are indices
    into the candidates, best first, and `weights` (B, R) the shares of the first ones.
    `shortlist` (B, S, TRACK, A, C) holds their tracks, and `mean` (B, TRACK, A, C) the weighted
    average. `distance` (B,) is how far the joints, measured or commanded, are from the nearest candidate's.
    """

    logits: Tensor
    weights: Tensor
    belief: Floats
    ranking: Indices
    shortlist: Floats
    mean: Floats
    distance: Floats


class RelationalConv(MessagePassing):
    """Sums DistMult messages, as in a neural Bellman-Ford network: m_i = sum over edges j -> i of gain_ji * x_j.

    It has no weights. The gains come from the query, which makes the same graph answer each query differently.
    """

    def __init__(self) -> None:
        super().__init__(aggr="sum", node_dim=0)
        # PyG imports its generated `propagate` from a temporary file, which it would leave behind in every process.
        generated = Path(inspect.getfile(type(self).propagate))
        if generated.parent == Path(tempfile.gettempdir()):
            generated.unlink(missing_ok=True)

    def forward(self, x: Tensor, edge_index: Tensor, gain: Tensor) -> Tensor:
        """The summed messages (nodes, width), for features like them, edges (2, E) and gains (E, width)."""
        return self.propagate(edge_index, x=x, gain=gain)

    def message(self, x_j: Tensor, gain: Tensor) -> Tensor:
        """Each edge's message (E, width), from its source's features."""
        return x_j * gain


class Retriever(nn.Module):
    """Scores candidates for each arm by message passing, then ranks them for all arms together."""

    def __init__(self, normalizer: Normalizer) -> None:
        super().__init__()
        is_joint = np.arange(normalizer.used.shape[1]) < normalizer.joints
        parts = np.stack([is_joint, ~is_joint / np.sum(~is_joint)], 1)
        grouping = np.einsum("tu,ab,cp->tacbup", np.eye(TRACK), np.eye(normalizer.arms), parts)
        self._grouping = grouping.reshape(-1, normalizer.arms * 2 * TRACK).astype(np.float32)
        self.encode_node = Perceptron(4 * TRACK + 4, 2 * RETRIEVER_WIDTH, RETRIEVER_WIDTH)
        self.encode_query = Perceptron(2 * TRACK + 3 + RETRIEVER_WIDTH, 2 * RETRIEVER_WIDTH, RETRIEVER_WIDTH)
        self.modulate = nn.Linear(RETRIEVER_WIDTH, RELATIONS * RETRIEVER_WIDTH)
        self.convolve = RelationalConv()
        self.update = nn.Linear(2 * RETRIEVER_WIDTH, RETRIEVER_WIDTH)
        self.score = Perceptron(RETRIEVER_WIDTH, RETRIEVER_WIDTH, 1)
        self.rescore = Perceptron(RETRIEVER_WIDTH + 3, RETRIEVER_WIDTH, 1)

    def forward(self, candidates: Candidates) -> RetrieverOutput:
        """Locates each query among its candidates."""
        device = self.update.weight.device
        node_features, query_features, distances = self._describe(candidates)
        (_, count, arms, _), target = node_features.shape, candidates.edges[1]
        query_and_arm = target // (count * arms) * arms + target % arms
        gain_index = query_and_arm * RELATIONS + candidates.relations
        nodes, query, repeats, *edges = (
            torch.from_numpy(array).to(device)
            for array in (node_features, query_features, ~candidates.is_first[..., None], candidates.edges, gain_index)
        )
        nodes = self.encode_node(nodes)
        query = self.encode_query(torch.cat([query, nodes.amax(1)], -1))
        nodes = self._pass_messages(nodes + query.unsqueeze(1), query, *edges)
        logits = self.score(nodes).squeeze(3).masked_fill_(repeats, _EXCLUDED)

        # Both arms follow the same moment of the same demonstration, which keeps a hand-over in step.
        robot_logits = logits.mean(2)
        belief = robot_logits.softmax(1).numpy(force=True)
        best = robot_logits.topk(RETRIEVAL.shortlist).indices
        task, progress = candidates.prior[..., 0], candidates.prior[..., 1]
        progress_error = np.abs(progress - (belief * progress).sum(1, keepdims=True))
        cues = np.array([10 * progress_error, _log_scale(distances), task]).transpose(1, 2, 0)
        evidence = torch.cat([nodes.sum(2), torch.from_numpy(cues).to(device)], -1)
        scores = robot_logits + self.rescore(evidence).squeeze(2)
        scores, order = scores.gather(1, best).sort(descending=True)
        ranking = best.gather(1, order).numpy(force=True)
        weights = scores[:, : RETRIEVAL.segments].softmax(1)
        shortlist = candidates.tracks[np.arange(len(ranking))[:, None], ranking]
        mean = weighted_mean(weights.numpy(force=True), shortlist[:, : RETRIEVAL.segments])
        return RetrieverOutput(logits, weights, belief, ranking, shortlist, mean, np.sqrt(distances.min(1)))

    def _describe(self, candidates: Candidates) -> tuple[Floats, Floats, Floats]:
        """Features of the nodes (B, N, A, ...) and queries (B, A, ...), and squared start distances (B, N).

        A node is described only by how it differs from the query, so new demonstrations need no training.
        """
        difference = candidates.tracks - candidates.track[:, None]
        position_error = self._squared_norms(difference)
        motion_error = self._squared_norms(difference - difference[:, :, COMMAND, None])
        motion = self._squared_norms(candidates.track - candidates.track[:, COMMAND, None])
        arms = motion.shape[1]
        prior, context = candidates.prior[:, :, None].repeat(arms, 2), candidates.context[:, None].repeat(arms, 1)
        node_features = np.concatenate([_log_scale(position_error), _log_scale(motion_error), prior], -1)
        query_features = np.concatenate([_log_scale(motion), context], -1)
        distances = np.maximum(position_error[..., 2 * NOW].sum(-1), position_error[..., 2 * COMMAND].sum(-1))
        return node_features, query_features, distances

    def _squared_norms(self, difference: Floats) -> Floats:
        """Squared lengths (..., A, 2 * TRACK) of differences (..., TRACK, A, C): joints and grippers by moment."""
        squares = np.square(difference).reshape(-1, len(self._grouping)) @ self._grouping
        return squares.reshape(*difference.shape[:-3], -1, 2 * TRACK)

    def _pass_messages(self, nodes: Tensor, query: Tensor, edge_index: Tensor, gain_index: Tensor) -> Tensor:
        """Updates node features (B, N, A, width) in rounds with shared weights: x += relu(W [x, clip(m, -1, 1)] + b).

        The query (B, A, width) gives B * A * RELATIONS gains, and `gain_index` (E,) picks one for each edge.
        """
        gain = self.modulate(query).view(-1, RETRIEVER_WIDTH).index_select(0, gain_index)
        shape, weight, bias = nodes.shape, self.update.weight, self.update.bias
        nodes = nodes.view(-1, RETRIEVER_WIDTH)
        convolve = self.convolve.forward  # As in `Perceptron`, a module's call costs too much here.
        for _ in range(RETRIEVAL.message_rounds):
            messages = convolve(nodes, edge_index, gain)
            nodes = nodes + linear(torch.cat([nodes, messages.clamp_(-1, 1)], 1), weight, bias).relu_()
        return nodes.view(shape)


def weighted_mean(weights: Floats, positions: Floats) -> Floats:
    """The mean (B, ...) of `positions` (B, R, ...) under `weights` (B, R)."""
    return (weights[:, None] @ positions.reshape(*weights.shape, -1)).reshape(len(positions), *positions.shape[2:])


def _log_scale(square: Floats) -> Floats:
    """A squared distance on a logarithmic scale of about -1 to 1."""
    return np.log(square + 1e-3) * 0.25 + 0.5
