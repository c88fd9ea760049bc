"""The stand-in policies' networks: camera images, joint state and an instruction in, a chunk of targets out.

A network this small would copy the joint state and ignore the images, so the images reach the actions
only through seven supervised numbers, the landmarks: where the named item is, where it is to be released,
and whether it has been.
"""

import re
import zlib
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from scipy.interpolate import BSpline
from torch import Tensor, nn

from r2a_ros.arrays import Image

IMAGE_SIZE = (128, 96)
HORIZON = 50
LANDMARKS = 7
LANDMARK_UNIT = 0.1
"""Metres per unit of a landmark's position."""

_VOCABULARY = 512
_TEXT = 32
_PATCH = 4
_CHANNELS = 32
_WIDTH = 384
_CONTROL_POINTS = 11
_POINT_UNIT = 0.3
_FLOW_UNIT = 0.05
"""The size of the noise that a flow starts from, in radians."""
_FLOW_STEPS = 5


def shrink(images: Sequence[Image]) -> Tensor:
    """Each camera's image at the network's size: uint8 (cameras, height, width, 3)."""
    return torch.from_numpy(np.stack([cv2.resize(x, IMAGE_SIZE, interpolation=cv2.INTER_AREA) for x in images]))


def hash_words(instruction: str) -> Tensor:
    """Any text as a bag of hashed words."""
    bag = torch.zeros(_VOCABULARY)
    bag[[zlib.crc32(word.encode()) % _VOCABULARY for word in re.findall(r"\w+", instruction.lower())]] = 1
    return bag


def _text_encoder() -> nn.Module:
    # Embeddings start at zero, so a word that training never saw has no effect.
    words = nn.Linear(_VOCABULARY, _TEXT)
    nn.init.zeros_(words.weight)
    nn.init.normal_(words.bias, std=0.05)
    return nn.Sequential(words, nn.LayerNorm(_TEXT))


def _perceptron(inputs: int, width: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, outputs)
    )


class Locator(nn.Module):
    """Finds the landmarks. The instruction chooses what two attention maps look for in each image."""

    grid: Tensor

    def __init__(self, cameras: int) -> None:
        super().__init__()
        self.text = _text_encoder()
        self.features = nn.Sequential(
            nn.Conv2d(3 * _PATCH**2, _CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(_CHANNELS, _CHANNELS, 3, padding=2, dilation=2),
            nn.ReLU(),
        )
        for layer in list(self.features)[::2]:
            nn.init.kaiming_normal_(layer.get_parameter("weight"))
        self.queries = nn.Linear(_TEXT, cameras * _CHANNELS * 2)
        seen = cameras * (_CHANNELS + 3) + _TEXT
        self.item = _perceptron(seen, 128, 3)
        self.goal = _perceptron(seen, 128, 3)
        self.released = _perceptron(2 * seen, 64, 1)
        rows, columns = (torch.linspace(-4, 4, size // _PATCH) for size in IMAGE_SIZE[::-1])
        self.register_buffer("grid", torch.cartesian_prod(rows, columns), persistent=False)

    def forward(self, images: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Reads images (B, cameras, height, width, 3), valued 0 to 255.

        Gives the landmarks (B, 7), of which the last is a logit, and the attention's logits
        (B, cameras, item and goal, cells of `grid`).
        """
        batch, cameras, height, width, _ = images.shape
        patches = images.view(-1, height // _PATCH, _PATCH, width // _PATCH, _PATCH * 3).transpose(2, 3)
        features = self.features(patches.flatten(3).permute(0, 3, 1, 2).div(64).sub_(2))
        features = features.permute(0, 2, 3, 1).reshape(batch, cameras, -1, _CHANNELS)
        # Positions need more digits than bfloat16 has.
        with torch.autocast("cpu", enabled=False):
            features, text = features.float(), self.text(words)
            scores = self.queries(text).view(batch, cameras, 2, _CHANNELS) @ features.transpose(2, 3) / 2
            attention = scores.softmax(-1)
            sureness = scores.logsumexp(-1, keepdim=True) / 20
            found = torch.cat([attention @ self.grid, attention @ features / 8, sureness], -1)
            item, goal = (torch.cat([found[:, :, k].flatten(1), text], 1) for k in (0, 1))
            released = self.released(torch.cat([item, goal], 1))
            return torch.cat([self.item(item), self.goal(goal), released], 1), scores


class Mover(nn.Module):
    """Turns landmarks, state and instruction into absolute targets, as the control points of a spline."""

    basis: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, is_gripper: Sequence[bool]) -> None:
        super().__init__()
        columns = len(is_gripper)
        self.is_gripper = torch.tensor(is_gripper)
        self.text = _text_encoder()
        self.entry = nn.Linear(columns + LANDMARKS + _TEXT, _WIDTH)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, _WIDTH)) for _ in range(3)
        )
        self.exit = nn.Linear(_WIDTH, _CONTROL_POINTS * columns)
        knots = np.arange(-3, _CONTROL_POINTS + 1) / (_CONTROL_POINTS - 3)
        basis = BSpline(knots, np.eye(_CONTROL_POINTS), 3)(np.linspace(0, 1, HORIZON))
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32), persistent=False)
        self.register_buffer("mean", torch.zeros(columns + LANDMARKS))
        self.register_buffer("spread", torch.ones(columns + LANDMARKS))

    def forward(self, state: Tensor, landmarks: Tensor, words: Tensor, noise: torch.Generator) -> Tensor:
        """Chunks (B, 50, columns) from states (B, columns) and the locator's landmarks."""
        return self._plan(state, landmarks, words)[0]

    def loss(self, state: Tensor, landmarks: Tensor, words: Tensor, truth: Tensor) -> Tensor:
        """How far it is from imitating the chunks `truth`."""
        return _miss(self._plan(state, landmarks, words)[0], truth)

    def _origin(self, state: Tensor) -> Tensor:
        return self.mean[: state.shape[1]]

    def _plan(self, state: Tensor, landmarks: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        given = torch.cat([state, landmarks[:, :-1], landmarks[:, -1:].sigmoid()], 1)
        hidden = self.entry(torch.cat([(given - self.mean) / self.spread, self.text(words)], 1))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        points = self.exit(hidden).view(len(state), _CONTROL_POINTS, -1)
        return self.basis @ points * _POINT_UNIT + self._origin(state), hidden


class RelativeMover(Mover):
    """Gives the arm joints' targets as changes from their measured values."""

    def _origin(self, state: Tensor) -> Tensor:
        return torch.where(self.is_gripper, super()._origin(state), state)[:, None]


class FlowMover(Mover):
    """Samples each chunk, by flow matching from noise around the plan to what demonstrations do about it."""

    def __init__(self, is_gripper: Sequence[bool]) -> None:
        super().__init__(is_gripper)
        self.flow = _perceptron(_WIDTH + self.exit.out_features + 1, 256, self.exit.out_features)
        self._fit = torch.linalg.pinv(self.basis)

    def forward(self, state: Tensor, landmarks: Tensor, words: Tensor, noise: torch.Generator) -> Tensor:
        plan, hidden = self._plan(state, landmarks, words)
        points = torch.randn(len(state), self.exit.out_features, generator=noise)
        for step in range(_FLOW_STEPS):
            time = torch.full((len(state), 1), step / _FLOW_STEPS)
            points += (self._destination(hidden, points, time) - points) / (_FLOW_STEPS - step)
        return plan + self.basis @ points.view(len(state), _CONTROL_POINTS, -1) * _FLOW_UNIT

    def loss(self, state: Tensor, landmarks: Tensor, words: Tensor, truth: Tensor) -> Tensor:
        plan, hidden = self._plan(state, landmarks, words)
        points = (self._fit @ (truth - plan.detach())).flatten(1) / _FLOW_UNIT
        time = torch.rand(len(state), 1)
        guess = self._destination(hidden.detach(), torch.lerp(torch.randn_like(points), points, time), time)
        return _miss(plan, truth) + _FLOW_UNIT * nn.functional.smooth_l1_loss(guess, points)

    def _destination(self, hidden: Tensor, points: Tensor, time: Tensor) -> Tensor:
        return self.flow(torch.cat([nn.functional.layer_norm(hidden, [_WIDTH]), points, 4 * time - 2], 1))


MOVERS = {"absolute": Mover, "relative": RelativeMover, "flow": FlowMover}


def _miss(chunk: Tensor, truth: Tensor) -> Tensor:
    return nn.functional.smooth_l1_loss(chunk, truth, beta=0.01)


class StandInNetwork(nn.Module):
    """The two halves, which are trained one after the other. `kind` is a key of MOVERS."""

    def __init__(self, kind: str, cameras: int, is_gripper: Sequence[bool]) -> None:
        super().__init__()
        self.kind = kind
        self.locator = Locator(cameras)
        self.mover = MOVERS[kind](is_gripper)

    def forward(self, images: Tensor, state: Tensor, words: Tensor, noise: torch.Generator) -> Tensor:
        """Chunks (B, 50, columns)."""
        return self.mover(state, self.locator(images, words)[0], words, noise)
