"""The query-conditioned GNN that locates the arms in the graph and picks the segments to follow.

Shapes are named as in `search`. No weight depends on the number of nodes, tasks or demonstrations.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from r2a_ros.method.coordinates import Coordinates
from r2a_ros.method.graph import RELATION
from r2a_ros.method.layers import mlp
from r2a_ros.method.search import COMMAND, NOW, RETRIEVED, TRACK, Candidates

WIDTH = 32
ROUNDS = 3
SHORTLIST = 24
RELATIONS = int(RELATION.max()) + 1
EXCLUDED = -1e4


@dataclass(frozen=True)
class Retrieval:
    """Where a batch of queries is, and what the demonstrations did from there.

    `logits` (B, N, A) locate each arm and `belief` (B, N) the robot. `shortlist` (B, SHORTLIST, TRACK, A, C)
    holds the rescored tracks, best first; `chosen` (B, RETRIEVED) are the places of the first ones among
    the candidates, `weights` their shares and `mean` (B, TRACK, A, C) their average. `distance` (B,) is
    how far the joints, measured or commanded, are from the nearest candidate's.
    """

    track: Tensor
    context: Tensor
    logits: Tensor
    belief: Tensor
    shortlist: Tensor
    chosen: Tensor
    weights: Tensor
    mean: Tensor
    distance: Tensor


class Retriever(nn.Module):
    """Scores candidates for each arm by message passing, then ranks them for all arms together."""

    grouping: Tensor

    def __init__(self, coordinates: Coordinates) -> None:
        super().__init__()
        self.joints = coordinates.joints
        is_joint = (torch.arange(coordinates.used.shape[1]) < self.joints).float()
        grouping = torch.stack([is_joint, (1 - is_joint) / (1 - is_joint).sum()], 1)
        self.register_buffer("grouping", grouping, persistent=False)
        self.encode_node = mlp(4 * TRACK + 4, 2 * WIDTH, WIDTH)
        self.encode_query = mlp(2 * TRACK + 3 + WIDTH, 2 * WIDTH, WIDTH)
        self.modulate = nn.Linear(WIDTH, RELATIONS * WIDTH)
        self.update = nn.Linear(2 * WIDTH, WIDTH)
        self.score = mlp(WIDTH, WIDTH, 1)
        self.rescore = mlp(WIDTH + 3, WIDTH, 1)

    def forward(self, candidates: Candidates) -> Retrieval:
        """Locates each query among its candidates."""
        track, tracks, fresh, context, prior, edges, relations = (
            torch.as_tensor(getattr(candidates, name), device=self.grouping.device)
            for name in ("track", "tracks", "fresh", "context", "prior", "edges", "relations")
        )
        batch, _, _, arms, _ = tracks.shape
        # Nodes are described only by how they differ from the query, so new demonstrations need no training.
        gap = tracks - track[:, None]
        apart = gap.square() @ self.grouping
        unlike = (gap - gap[:, :, COMMAND, None]).square() @ self.grouping
        task, progress, ahead = prior.unbind(-1)
        hints = torch.stack([task, progress, torch.tanh(10 * ahead), _level(10 * ahead.square())], -1)
        nodes = self.encode_node(
            torch.cat([_by_arm(apart), _by_arm(unlike), hints[:, :, None].expand(-1, -1, arms, -1)], -1)
        )
        motion = _by_arm((track - track[:, COMMAND, None]).square() @ self.grouping)
        query = self.encode_query(
            torch.cat([motion, context[:, None].expand(-1, arms, -1), nodes.amax(1)], -1)
        )
        nodes = self._pass_messages(nodes + query[:, None], query, edges, relations)
        logits = self.score(nodes)[..., 0].masked_fill(~fresh[..., None], EXCLUDED)

        # Both arms follow the same moment of the same demonstration, which keeps a hand-over in step.
        paired = logits.mean(2)
        belief = paired.softmax(1)
        rows = torch.arange(batch, device=track.device)[:, None]
        scores, listed = paired.topk(SHORTLIST)
        progress_gap = (progress - (belief * progress).sum(1, keepdim=True)).abs()
        start_distance = apart[:, :, NOW : COMMAND + 1, :, 0].sum(-1).amax(-1)
        cues = torch.stack([10 * progress_gap, _level(start_distance), task], -1)[rows, listed]
        scores = scores + self.rescore(torch.cat([nodes[rows, listed].mean(2), cues], -1))[..., 0]
        scores, order = scores.sort(descending=True)
        listed = listed.gather(1, order)
        shortlist = tracks[rows, listed]
        weights = scores[:, :RETRIEVED].softmax(1)
        mean = (weights[..., None, None, None] * shortlist[:, :RETRIEVED]).sum(1)
        distance = start_distance.amin(1).sqrt()
        return Retrieval(
            track, context, logits, belief, shortlist, listed[:, :RETRIEVED], weights, mean, distance
        )

    def _pass_messages(self, nodes: Tensor, query: Tensor, edges: Tensor, relations: Tensor) -> Tensor:
        """ROUNDS with shared weights, in which the query scales each relation's messages."""
        _, count, arms, _ = shape = nodes.shape
        source, target = edges
        asker = target // (count * arms) * arms + target % arms
        gain = self.modulate(query).view(-1, WIDTH).index_select(0, asker * RELATIONS + relations)
        nodes = nodes.view(-1, WIDTH)
        for _ in range(ROUNDS):
            heard = scatter(nodes.index_select(0, source) * gain, target, dim_size=len(nodes))
            nodes = nodes + self.update(torch.cat([nodes, heard.tanh()], 1)).relu()
        return nodes.view(shape)


def _level(square: Tensor) -> Tensor:
    """A squared distance on a logarithmic scale of about -1 to 1."""
    return (square + 1e-3).log() * 0.25 + 0.5


def _by_arm(squares: Tensor) -> Tensor:
    """(..., TRACK, A, 2) squared distances of joints and grippers as features (..., A, 2 * TRACK)."""
    return _level(squares).transpose(-3, -2).flatten(-2)
