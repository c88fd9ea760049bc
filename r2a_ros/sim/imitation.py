"""Trains the stand-in policies by imitation. Every input and label comes from the demonstrations alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import trange

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.policies.stand_in import StandInManifest, StandInPolicy
from r2a_ros.policies.stand_in_network import (
    HORIZON,
    LANDMARK_UNIT,
    MOVERS,
    Locator,
    Mover,
    hash_words,
    shrink,
)
from r2a_ros.robot.description import Robot
from r2a_ros.robot.kinematics import tool_positions
from r2a_ros.sim.cameras import CAMERAS
from r2a_ros.sim.recording import IMAGE_PERIOD

_WORD_DROPOUT = 0.2
_STATE_NOISE = 0.06
"""Largest standard deviation, in radians. It teaches the way back to the demonstrated path."""


@dataclass(frozen=True)
class Views:
    """One row for each distinct image, with its instruction and true landmarks."""

    images: Tensor
    words: Tensor
    landmarks: Tensor
    before_grasp: Tensor


def landmarks_of(robot: Robot, demonstration: Demonstration) -> tuple[Floats, int]:
    """The landmarks (T, 7) and the step of the grasp, read from the joints of the first arm to close.

    The item is where that hand will grasp, then in the hand, then where the hand let go.
    """
    closed = demonstration.actions[:, robot.action_index(robot.grippers)] < 0.5
    grasp, arm = np.argwhere(closed)[0]
    release = grasp + np.argmin(closed[grasp:, arm])
    hand = tool_positions(robot, demonstration.states)[:, arm] / LANDMARK_UNIT - (3.5, 0, 1)
    steps = np.arange(len(hand))
    goal = np.tile(hand[release], (len(hand), 1))
    return np.column_stack([hand[steps.clip(grasp, release)], goal, steps >= release]), int(grasp)


def collect_views(robot: Robot, demonstrations: Sequence[Demonstration]) -> Views:
    """Decodes the demonstrations' images."""
    images, words, landmarks, before_grasp = [], [], [], []
    for demonstration in demonstrations:
        assert demonstration.images
        steps = range(0, len(demonstration.states), IMAGE_PERIOD)
        truth, grasp = landmarks_of(robot, demonstration)
        images += [shrink([frame[name] for name in CAMERAS]) for frame in demonstration.images(steps)]
        words += [hash_words(demonstration.instruction)] * len(steps)
        landmarks.append(truth[steps])
        before_grasp += [step < grasp for step in steps]
    return Views(
        torch.stack(images),
        torch.stack(words),
        torch.tensor(np.concatenate(landmarks), dtype=torch.float32),
        torch.tensor(before_grasp),
    )


def _optimise(name: str, module: nn.Module, loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    optimiser = torch.optim.AdamW(module.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda k: min((k + 1) / 100, 1 - k / steps))
    progress = trange(steps, desc=name, mininterval=2)
    for _ in progress:
        value = loss()
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=f"{value.item():.4f}", refresh=False)


def _drop_words(words: Tensor) -> Tensor:
    """Leaves words out at random, but never most of an instruction."""
    kept = words * (torch.rand_like(words) > _WORD_DROPOUT)
    return torch.where(kept.sum(1, keepdim=True) >= 0.75 * words.sum(1, keepdim=True), kept, words)


def _draw(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(*images.shape[:2], 1, 1, channels).uniform_(low, high)


def vary_brightness(images: Tensor) -> Tensor:
    """Images (B, cameras, height, width, 3), each a little brighter or darker."""
    return images.mul_(_draw(images, 0.85, 1.15))


def jitter_colours(images: Tensor) -> Tensor:
    """The same, with the brightness, contrast, saturation and tint varied about as VLAs' trainers do."""
    grey, saturation, contrast = images.mean(-1, keepdim=True), _draw(images, 0.5, 1.5), _draw(images, 0.6, 1.4)
    offset = grey * ((1 - saturation) * contrast) + grey.mean((2, 3), keepdim=True) * (1 - contrast)
    gain = _draw(images, 0.7, 1.3) * _draw(images, 0.95, 1.05, 3)
    return images.mul_(saturation * contrast).add_(offset).mul_(gain).clamp_(0, 255)


def fit_locator(locator: Locator, views: Views, steps: int, augment: Callable[[Tensor], Tensor]) -> None:
    """Teaches the locator the landmarks, with most weight where precision decides the grasp."""
    chances = 1.0 + 2.0 * views.before_grasp
    bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()  # Elsewhere it is slower than float32.

    # A rough map from each camera's image to the table, learned along the way, tells the attention where
    # to look. Without it the locator recognises whole scenes instead of finding the item.
    to_table = nn.ModuleList(nn.Linear(2, 2) for _ in CAMERAS)
    for camera in to_table:
        nn.init.eye_(camera.get_parameter("weight"))
        nn.init.zeros_(camera.get_parameter("bias"))
    batches = iter(torch.multinomial(chances, steps * 32, replacement=True).view(steps, -1))

    def loss() -> Tensor:
        rows = next(batches)
        images = augment(views.images[rows].float())
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            found, attention = locator(images, _drop_words(views.words[rows]))
        truth = views.landmarks[rows]
        errors = nn.functional.smooth_l1_loss(found[:, :6], truth[:, :6], reduction="none", beta=0.02)
        item = (errors[:, :3].sum(1) * torch.where(views.before_grasp[rows], 1.0, 0.25)).mean()
        released = nn.functional.binary_cross_entropy_with_logits(found[:, 6], truth[:, 6])
        cells = torch.stack([camera(locator.grid) for camera in to_table])
        misses = torch.cdist(truth[:, :6].reshape(1, -1, 3)[..., :2], cells).unflatten(1, (-1, 2)).transpose(0, 1)
        astray = -(attention.log_softmax(-1) - misses).logsumexp(-1)
        astray = (astray[..., 0].mean(1) * views.before_grasp[rows] + 0.3 * astray[..., 1].mean(1)).mean()
        return item + 0.5 * errors[:, 3:].sum(1).mean() + 0.3 * released + astray

    _optimise("Locator", nn.ModuleList([locator, to_table]), loss, steps, 3e-3)


@torch.no_grad()
def locate(locator: Locator, views: Views) -> Tensor:
    """The landmarks that the locator finds in every view."""
    return torch.cat([locator(*batch)[0] for batch in zip(views.images.split(32), views.words.split(32), strict=True)])


def fit_mover(mover: Mover, demonstrations: Sequence[Demonstration], found: Tensor, steps: int) -> None:
    """Teaches the mover the demonstrated chunks, from noisy states and the landmarks `found` in each view."""
    states = torch.tensor(np.concatenate([demonstration.states for demonstration in demonstrations]))
    actions = torch.tensor(np.concatenate([demonstration.actions for demonstration in demonstrations]))
    words = torch.stack([hash_words(demonstration.instruction) for demonstration in demonstrations])
    lengths = torch.tensor([len(demonstration.states) for demonstration in demonstrations])
    views = (lengths + IMAGE_PERIOD - 1) // IMAGE_PERIOD
    first_step, first_view = lengths.cumsum(0) - lengths, views.cumsum(0) - views
    inputs = (states, torch.cat([found[:, :-1], found[:, -1:].sigmoid()], 1))
    mover.mean[:] = torch.cat([values.mean(0) for values in inputs])
    mover.spread[:] = torch.cat([values.std(0) for values in inputs]).clamp(0.2, 1.0)

    def loss() -> Tensor:
        runs = torch.randint(len(lengths), (256,))
        now = (torch.rand(len(runs)) * lengths[runs]).long()
        ahead = torch.minimum(now[:, None] + torch.arange(HORIZON), lengths[runs, None] - 1)
        state = states[first_step[runs] + now]
        state += torch.randn_like(state) * torch.rand(len(runs), 1) * _STATE_NOISE
        landmarks = found[first_view[runs] + now // IMAGE_PERIOD]
        landmarks += torch.randn_like(landmarks) * 0.02
        return mover.loss(state, landmarks, _drop_words(words[runs]), actions[first_step[runs, None] + ahead])

    _optimise("Mover", mover, loss, steps, 2e-3)


def train_stand_in(
    robot: Robot,
    demonstrations: Sequence[Demonstration],
    kind: str,
    locator_steps: int = 6_000,
    mover_steps: int = 14_000,
) -> StandInPolicy:
    """A policy that imitates `demonstrations`. Each kind has its own seed, and `relative` strong augmentation."""
    torch.manual_seed(list(MOVERS).index(kind))
    manifest = StandInManifest(cameras=CAMERAS, columns=robot.state, grippers=robot.grippers)
    network = manifest.network(kind)
    views = collect_views(robot, demonstrations)
    fit_locator(network.locator, views, locator_steps, jitter_colours if kind == "relative" else vary_brightness)
    fit_mover(network.mover, demonstrations, locate(network.locator, views), mover_steps)
    return StandInPolicy(manifest, network)
