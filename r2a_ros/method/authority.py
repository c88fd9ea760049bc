"""The bound on R2A's authority: it may redirect an arm that the policy is moving, and may not move one itself.

The bound is applied after the networks, and holds whatever they answer. The paper has no such bound.
"""

from collections.abc import Sequence

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot

SPAN_S = 1.0
STILL = 0.15
"""An arm is still below this share of the distance that the demonstrations usually cover in SPAN_S."""
LEVERAGE = 4.0
"""How far a joint may be corrected, as a multiple of the distance that the policy moves its arm."""
JITTER = 3.0
"""Displacements within this many standard deviations of a chunk's step-to-step noise are not motion."""
TOP_SPEED_QUANTILE = 0.9
"""Of the demonstrations' top speeds for a joint, so that one glitch in the data sets no limit."""
STUDIED = 200
"""Demonstrations, at most, from which the speeds are taken."""


class Authority:
    """Limits corrections by the speeds of one task's demonstrations.

    Arrays are (H, J) or (J,), over `robot.joints` and in the robot's units. `top_speed` is per step.
    """

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration]) -> None:
        columns, self._weights = robot.action_index(robot.joints), action_space(robot).weights
        arms = np.repeat(np.arange(len(robot.arms)), [len(arm.joints) for arm in robot.arms])
        self._same_arm = (arms[:, None] == arms).astype(float)
        self._span = max(round(SPAN_S * demonstrations[0].fps), 1)
        paths = [demo.actions[:, columns] for demo in demonstrations[:: 1 + len(demonstrations) // STUDIED]]
        top_speeds = [np.abs(np.diff(path, axis=0)).max(0, initial=0) for path in paths]
        self.top_speed: Floats = np.quantile(top_speeds, TOP_SPEED_QUANTILE, axis=0)
        moves = [path[min(self._span, len(path) - 1) :] - path[: max(len(path) - self._span, 1)] for path in paths]
        usual = np.median(np.linalg.norm(np.concatenate(moves) * self._weights, axis=1))
        self._still_speed = STILL * float(usual) / self._span

    def allowance(self, chunk: Floats) -> Floats:
        """How far each joint may be corrected at each step. It is 0 until the policy has moved that joint's arm.

        It grows only with the steps so far, so motion at a chunk's end, which may never be played, earns nothing.
        """
        moved = (chunk - chunk[0]) * self._weights
        distance = np.sqrt(np.square(moved) @ self._same_arm)
        # The second difference of white noise has six times its variance.
        roughness = np.square(moved[2:] - 2 * moved[1:-1] + moved[:-2]).sum(0) / (6 * max(len(chunk) - 2, 1))
        creep = self._still_speed * np.maximum(np.arange(len(chunk)), min(len(chunk) - 1, self._span))
        motion = distance - creep[:, None] - JITTER * np.sqrt(roughness @ self._same_arm)
        return np.maximum.accumulate(np.maximum(motion, 0)) * (LEVERAGE / self._weights)

    def limit(self, chunk: Floats, command: Floats, correction: Floats) -> Floats:
        """The part of `correction` that may be added to `chunk`, given the last `command`.

        Beyond the allowance, it may only hold a moving arm back towards that command. It makes no joint faster
        than both the policy and the demonstrations. Each value keeps its sign and does not grow.
        """
        allowance = self.allowance(chunk)
        back = np.minimum(np.maximum(command - chunk[0], -allowance[-1]), allowance[-1])
        lowest, highest = np.minimum(back, 0) - allowance, np.maximum(back, 0) + allowance
        correction = np.minimum(np.maximum(np.where(np.isfinite(correction), correction, 0), lowest), highest)
        velocity = chunk[1:] - chunk[:-1]
        fastest = np.maximum(np.abs(velocity), self.top_speed)
        if (np.abs(velocity + correction[1:] - correction[:-1]) <= fastest).all():
            return correction
        return _slowed(correction, velocity, fastest)


def _slowed(correction: Floats, velocity: Floats, fastest: Floats) -> Floats:
    """The largest part of a correction (H, J) that keeps |`velocity` + its change| within `fastest` (H - 1, J).

    This is the lower Lipschitz envelope of its magnitude: a running minimum forwards, and another backwards.
    """
    reverses = np.vstack([np.zeros_like(correction[:1], bool), correction[1:] * correction[:-1] < 0])
    correction = np.where(reverses, 0, correction)
    along, size = np.sign(correction[1:] + correction[:-1]) * velocity, np.abs(correction)
    growth, decay = (np.vstack([0 * size[:1], np.cumsum(fastest + sign * along, 0)]) for sign in (-1, 1))
    size = growth + np.minimum.accumulate(size - growth)
    size = np.minimum.accumulate((size + decay)[::-1])[::-1] - decay
    return np.sign(correction) * np.clip(size, 0, np.abs(correction))
