"""Maps an unfamiliar start pose to a familiar one nearby, by diffusion, and plans the move there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from r2a_ros.arrays import Floats, Indices
from r2a_ros.demos.demonstration import Demonstration
from r2a_ros.errors import PlanningError
from r2a_ros.method.coordinates import Coordinates
from r2a_ros.method.grippers import FAMILIAR
from r2a_ros.method.layers import Perceptron, one_thread
from r2a_ros.robot.description import Robot
from r2a_ros.robot.planning import plan_path

NOISE_LEVELS = 100
SAMPLING_STEPS = 20
FIRST_LEVEL = 50
"""Denoising starts half way, so that the result keeps what is ordinary about the given pose."""
JOINT_TOLERANCE = 0.2
"""In `Coordinates.unit`: what counts as the same pose when every demonstration starts alike."""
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


def as_action(robot: Robot, state: Floats, others: Floats) -> Floats:
    """The action that holds `state`; columns that no state measures come from the action `others`."""
    measured = [name for name in robot.action if name in robot.state]
    action = np.array(others, float)
    action[..., robot.action_index(measured)] = state[..., robot.state_index(measured)]
    return action


class Starts:
    """The measured first poses of an instruction's demonstrations, as actions (N, len(robot.action)).

    The instruction reaches the denoiser as `condition`, the mean and spread of its starts. A task that is
    added later therefore needs no new weights.
    """

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration], coordinates: Coordinates):
        states, actions = zip(*((demo.states[0], demo.actions[0]) for demo in demonstrations), strict=True)
        self.poses = as_action(robot, np.array(states), np.array(actions))
        self.joints = self.poses[:, coordinates.joint_columns]
        tolerance = JOINT_TOLERANCE * coordinates.unit
        self.mean, self.spread = self.joints.mean(0), self.joints.std(0) + tolerance / 10
        self.condition = np.concatenate([self.mean, self.spread]) / coordinates.unit
        self.low, self.high = self.joints.min(0), self.joints.max(0)
        self._margin = self.joints.std(0) + tolerance
        self._tree = KDTree(self.joints)
        gaps = np.ravel(self._tree.query(self.joints, [2])[0]) if len(self.joints) > 1 else np.zeros(1)
        self._radius = np.quantile(gaps, 0.95) + tolerance

    def nearest(self, joints: Floats, count: int) -> Floats:
        """Up to `count` poses, nearest first."""
        return self.poses[self._tree.query(joints, range(1, min(count, len(self.poses)) + 1))[1]]

    def resemble(self, joints: Floats) -> bool:
        """Whether the joints are in the starts' range, and as near to one as they are to each other."""
        in_range = np.all(np.abs(joints - joints.clip(self.low, self.high)) <= self._margin)
        return bool(in_range and self._tree.query(joints)[0] <= self._radius)


class Rectifier:
    """Brings a robot to a start that the policy has seen."""

    def __init__(self, robot: Robot, fps: float, coordinates: Coordinates, denoiser: Denoiser) -> None:
        self._robot, self._fps, self._coordinates, self._denoiser = robot, fps, coordinates, denoiser
        self._scheduler = make_scheduler()
        self._scheduler.set_timesteps(SAMPLING_STEPS)

    def rectify(self, state: Floats, command: Floats | None, starts: Starts, grips: Floats) -> Floats:
        """Actions (N, len(robot.action)) that end at a familiar pose, grippers last. Raises PlanningError.

        `grips` are the commands that the grippers keep throughout, or NaN for one that may move.
        """
        columns, held = self._coordinates.joint_columns, np.isfinite(grips)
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
        return columns[gaps > FAMILIAR * self._coordinates.travel]
