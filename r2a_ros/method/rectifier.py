"""Maps an unfamiliar start pose to a familiar one nearby, by diffusion, and plans the move there."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import PlanningError
from r2a_ros.method.grippers import FAMILIAR
from r2a_ros.method.layers import Perceptron, one_thread, restore
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.starts import Starts, as_action
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import plan_path

NOISE_LEVELS = 100
SAMPLING_STEPS = 20
FIRST_LEVEL = 50
"""Denoising starts half way, so that the result keeps what is ordinary about the given pose."""
WIDTH = 128


def make_scheduler() -> Any:
    """The noise schedule, for training and sampling."""
    from diffusers import DDIMScheduler

    return DDIMScheduler(NOISE_LEVELS, beta_schedule="squaredcos_cap_v2", prediction_type="sample", clip_sample=False)


class Denoiser(nn.Module):
    """Predicts a standardized start pose from a noisy one, given `Starts.condition`."""

    def __init__(self, joints: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Perceptron(3 * joints + 1, WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, joints))

    def forward(self, noisy: Tensor, level: Tensor, condition: Tensor) -> Tensor:
        """Clean joints (B, J) from noisy ones at noise levels (B,)."""
        return self.layers(torch.cat([noisy, level[:, None] * (2 / NOISE_LEVELS) - 1, condition], 1))


class Rectifier:
    """Brings a robot to a start that the policy has seen."""

    def __init__(self, robot: Robot, fps: float, normalizer: Normalizer, weights: dict[str, Floats]) -> None:
        self._robot, self._fps, self._normalizer = robot, fps, normalizer
        self._denoiser = restore(Denoiser(len(robot.joints)), weights)
        self._scheduler = make_scheduler()
        self._scheduler.set_timesteps(SAMPLING_STEPS)

    def rectify(self, state: Floats, command: Floats | None, starts: Starts, grips: Floats) -> Floats:
        """Actions (N, len(robot.action)) that end at a familiar pose, grippers last. Raises PlanningError.

        `grips` are the commands that the grippers keep throughout, or NaN for one that may move.
        """
        columns, held = self._normalizer.joint_columns, np.isfinite(grips)
        joints = state[self._robot.state_index(self._robot.joints)] if command is None else command[columns]
        nearest = starts.nearest(joints, 3)
        here = as_action(self._robot, state, nearest[0]) if command is None else command.astype(float)
        holding = self._robot.action_index(self._robot.grippers)[held]
        here[holding] = grips[held]
        grippers = np.setdiff1d(self._strange_grippers(here, starts), holding)
        if not starts.resemble(here[columns]):
            sampled = self.denoise(here[columns], starts)
            goals = [sampled, *nearest[:, columns]] if starts.resemble(sampled) else list(nearest[:, columns])
        elif len(grippers):
            goals = [here[columns]]
        else:
            return np.empty((0, len(here)))

        goal, failures = here.copy(), []
        for joints in goals:
            goal[columns] = joints
            goal[grippers] = starts.nearest(joints, 1)[0, grippers]
            try:
                return plan_path(self._robot, here, goal, self._fps)
            except PlanningError as error:
                failures.append(error)
        raise failures[0]

    @one_thread()
    @torch.inference_mode()
    def denoise(self, joints: Floats, starts: Starts) -> Floats:
        """Joints within the starts' range, near the given ones. DDIM adds no noise, so this is repeatable."""
        standard = (joints.clip(starts.low, starts.high) - starts.mean) / starts.spread
        sample, condition = (torch.tensor(x[None], dtype=torch.float32) for x in (standard, starts.condition))
        levels = self._scheduler.timesteps[self._scheduler.timesteps <= FIRST_LEVEL]
        sample = self._scheduler.add_noise(sample, torch.zeros_like(sample), levels[:1])
        for level in levels:
            clean = self._denoiser(sample, level[None], condition)
            sample = self._scheduler.step(clean, level, sample).prev_sample
        return (starts.mean + sample[0].numpy() * starts.spread).clip(starts.low, starts.high)

    def _strange_grippers(self, pose: Floats, starts: Starts) -> Indices:
        """The gripper columns whose value no demonstration starts near."""
        columns = self._robot.action_index(self._robot.grippers)
        gaps = np.abs(starts.poses[:, columns] - pose[columns]).min(0)
        return columns[gaps > FAMILIAR * self._normalizer.travel]
