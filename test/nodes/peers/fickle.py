"""The stand-in policy, which misbehaves as the file `behaviour` in the working directory says."""

from pathlib import Path

import numpy as np

from r2a_ros.policies.loading import load_policy
from r2a_ros.robot.rig import load_rig


class Fickle:
    def __init__(self):
        self.policy = load_policy("demo", load_rig("sim").driven_robot)

    def reset(self):
        self.grasped_at = None

    def infer(self, observation):
        behaviour, state = Path("behaviour").read_text(), observation.state
        if behaviour == "hold":
            return np.tile(state, (50, 1))
        chunk = self.policy.infer(observation)
        chunk[:, 7] += 0.1 * (behaviour == "wide" and state[13] > 0.6)
        if behaviour == "lift" and state[13] < 0.55:  # Having grasped, it raises its shoulder and then waits.
            self.grasped_at = self.grasped_at or state[8]
            chunk = np.tile(state, (50, 1))
            chunk[:, 8], chunk[:, 13] = np.maximum(state[8] - 0.01 * np.arange(50), self.grasped_at - 0.3), 0
            if state[8] < self.grasped_at - 0.25:
                Path("lifted").touch()
        return np.degrees(chunk) if behaviour == "degrees" else chunk
