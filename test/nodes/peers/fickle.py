"""The stand-in policy, which misbehaves as the file `behaviour` in the working directory says."""

from pathlib import Path

import numpy as np

from r2a_ros.policies.loading import load_policy
from r2a_ros.robot.rig import load_rig


class Fickle:
    def __init__(self):
        self.policy = load_policy("demo", load_rig("sim").driven_robot)

    def infer(self, observation):
        behaviour, state = Path("behaviour").read_text(), observation.state
        if behaviour == "hold":
            return np.tile(state, (50, 1))
        chunk = self.policy.infer(observation)
        if behaviour == "lift" and state[13] < 0.5 and chunk[:, 13].max() < 0.5:
            chunk = np.tile(state, (50, 1))  # Having grasped, it rises a little and then waits.
            chunk[:, 8] = np.maximum(state[8] - 0.01 * np.arange(50), min(state[8], -0.5))
            chunk[:, 13] = 0
        return np.degrees(chunk) if behaviour == "degrees" else chunk
