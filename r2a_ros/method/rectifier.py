"""Maps an unfamiliar start pose to a familiar one nearby, by diffusion, and plans the move there."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from r2a_ros.arrays import Floats, Indices
from r2a_ros.errors import PlanningError
from r2a_ros.method.layers import Perceptron, one_thread, restore
from r2a_ros.method.normalizer import Normalizer
from r2a_ros.method.starts import Starts, as_action
from r2a_ros.method.tuning import GRIPPERS, RECTIFIER
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import plan_path

# These are not tuning: stored weights depend on them.
NOISE_LEVELS = 100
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
        self._scheduler.set_timesteps(RECTIFIER.sampling_steps)

    def rectify(self, state: Floats, command: Floats | None, starts: Starts, grips: Floats) -> Floats:
        """Actions (N, len(robot.action)) that end at a familiar start, grippers last. Raises PlanningError.

        `grips` are the commands that the grippers keep throughout, or NaN for one that may move.
        """
        columns, held = self._normalizer.joint_columns, np.isfinite(grips)
        joints = state[self._robot.state_index(self._robot.joints)] if command is None else command[columns]
        nearest = starts.nearest(joints, RECTIFIER.fallback_goals)
        current = as_action(self._robot, state, nearest[0]) if command is None else command.astype(float)
        holding = self._robot.action_index(self._robot.grippers)[held]
        current[holding] = grips[held]
        grippers = np.setdiff1d(self._unfamiliar_grippers(current, starts), holding)
        if not starts.is_familiar(current[columns]):
            sampled = self.denoise(current[columns], starts)
            goals = [sampled, *nearest[:, columns]] if starts.is_familiar(sampled) else list(nearest[:, columns])
        elif len(grippers):
            goals = [current[columns]]
        else:
            return np.empty((0, len(current)))

        goal, failures = current.copy(), []
        for joints in goals:
            goal[columns] = joints
            goal[grippers] = starts.nearest(joints, 1)[0, grippers]
            try:
                return plan_path(self._robot, current, goal, self._fps)
            except PlanningError as error:
                failures.append(error)
        raise failures[0]

    @one_thread()
    @torch.inference_mode()
    def denoise(self, joints: Floats, starts: Starts) -> Floats:
        """Joint positions (J,) within the starts' range and near the given ones, in the robot's units.

        The given ones are clipped, standardized, placed part way up the noise schedule and denoised from there, as in
        SDEdit. Sampling is by DDIM with no added noise, so the result is repeatable.
        """
        standardized = (joints.clip(starts.low, starts.high) - starts.mean) / starts.spread
        sample, condition = (torch.tensor(x[None], dtype=torch.float32) for x in (standardized, starts.condition))
        levels = self._scheduler.timesteps[self._scheduler.timesteps <= RECTIFIER.first_noise_level]
        sample = self._scheduler.add_noise(sample, torch.zeros_like(sample), levels[:1])
        for level in levels:
            clean = self._denoiser(sample, level[None], condition)
            sample = self._scheduler.step(clean, level, sample).prev_sample
        return (starts.mean + sample[0].numpy() * starts.spread).clip(starts.low, starts.high)

    def _unfamiliar_grippers(self, action: Floats, starts: Starts) -> Indices:
        """The gripper columns whose value no demonstration starts near."""
        columns = self._robot.action_index(self._robot.grippers)
        distances = np.abs(starts.poses[:, columns] - action[columns]).min(0)
        return columns[distances > GRIPPERS.start_tolerance * self._normalizer.travel]
