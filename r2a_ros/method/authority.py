"""The bound on R2A's authority: it may redirect an arm that the policy is moving, and may not move one itself.

The bound is applied after the networks, and holds whatever they answer. The paper has no such bound.
"""

from collections.abc import Sequence

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.tuning import MOTION
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot


class Authority:
    """Limits corrections by the speeds of one task's demonstrations.

    Arrays are (H, J) or (J,), over `robot.joints` and in the robot's units. `top_speed` is per step.
    """

    def __init__(self, robot: Robot, demonstrations: Sequence[Demonstration]) -> None:
        columns, self._weights = robot.action_index(robot.joints), action_space(robot).weights
        arms = np.repeat(np.arange(len(robot.arms)), [len(arm.joints) for arm in robot.arms])
        self._same_arm = (arms[:, None] == arms).astype(float)
        self._window = max(round(MOTION.window_s * demonstrations[0].fps), 1)
        paths = [
            demo.actions[:, columns] for demo in demonstrations[:: 1 + len(demonstrations) // MOTION.max_demonstrations]
        ]
        top_speeds = [np.abs(np.diff(path, axis=0)).max(0, initial=0) for path in paths]
        self.top_speed: Floats = np.quantile(top_speeds, MOTION.top_speed_quantile, axis=0)
        moves = [path[min(self._window, len(path) - 1) :] - path[: max(len(path) - self._window, 1)] for path in paths]
        median_travel = np.median(np.linalg.norm(np.concatenate(moves) * self._weights, axis=1))
        self._still_speed = MOTION.still_share * float(median_travel) / self._window

    def allowance(self, chunk: Floats) -> Floats:
        """How far each joint may be corrected at each step. It is 0 until the policy has moved that joint's arm.

        It grows only with the steps so far, so motion at a chunk's end, which may never be played, earns nothing:

            allowance = leverage * running max of (distance - creep - jitter) / weight
        """
        moved = (chunk - chunk[0]) * self._weights
        distance = np.sqrt(np.square(moved) @ self._same_arm)
        # The second difference of white noise has six times its variance.
        noise_variance = np.square(moved[2:] - 2 * moved[1:-1] + moved[:-2]).sum(0) / (6 * max(len(chunk) - 2, 1))
        creep = self._still_speed * np.maximum(np.arange(len(chunk)), min(len(chunk) - 1, self._window))
        motion = distance - creep[:, None] - MOTION.jitter_sigmas * np.sqrt(noise_variance @ self._same_arm)
        return np.maximum.accumulate(np.maximum(motion, 0)) * (MOTION.leverage / self._weights)

    def limit_gate(self, chunk: Floats, command: Floats, reference: Floats, gate: Floats) -> Floats:
        """The gate, lowered wherever `gate` * (`reference` - `chunk`) is more than `limit` allows."""
        pull = reference - chunk
        allowed = self.limit(chunk, command, gate * pull)
        return np.minimum(np.divide(allowed, pull, out=np.zeros(pull.shape), where=allowed != 0), gate)

    def limit(self, chunk: Floats, command: Floats, correction: Floats) -> Floats:
        """The part of `correction` that may be added to `chunk`, given the last `command`.

        Beyond the allowance, it may only hold a moving arm back towards that command. It makes no joint faster
        than both the policy and the demonstrations. Each value keeps its sign and does not grow.
        """
        allowance = self.allowance(chunk)
        to_command = np.minimum(np.maximum(command - chunk[0], -allowance[-1]), allowance[-1])
        lowest, highest = np.minimum(to_command, 0) - allowance, np.maximum(to_command, 0) + allowance
        correction = np.minimum(np.maximum(np.where(np.isfinite(correction), correction, 0), lowest), highest)
        velocity = chunk[1:] - chunk[:-1]
        speed_limit = np.maximum(np.abs(velocity), self.top_speed)
        if (np.abs(velocity + correction[1:] - correction[:-1]) <= speed_limit).all():
            return correction
        return _limit_speed(correction, velocity, speed_limit)


def _limit_speed(correction: Floats, velocity: Floats, speed_limit: Floats) -> Floats:
    """The largest part of a correction (H, J) that keeps |`velocity` + its change| within `speed_limit` (H - 1, J).

    This is the lower Lipschitz envelope of its magnitude: a running minimum forwards, and another backwards.
    """
    correction = correction.copy()
    correction[1:][correction[1:] * correction[:-1] < 0] = 0  # A change of sign passes through 0.
    along, wanted = np.sign(correction[1:] + correction[:-1]) * velocity, np.abs(correction)
    # The most that the magnitude can have grown, and decayed, since step 0.
    growth, decay = np.zeros((2, *correction.shape))
    np.add.accumulate(speed_limit - along, out=growth[1:])
    np.add.accumulate(speed_limit + along, out=decay[1:])
    magnitude = growth + np.minimum.accumulate(wanted - growth)
    magnitude = np.minimum.accumulate((magnitude + decay)[::-1])[::-1] - decay
    return np.sign(correction) * np.minimum(np.maximum(magnitude, 0), wanted)
