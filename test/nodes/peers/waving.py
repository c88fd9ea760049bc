"""A policy that never finishes anything: it rolls the wrists to and fro, with the grippers closed."""

import numpy as np


class Waving:
    def __init__(self, base=()):
        self.base, self.direction = base, 1

    def infer(self, observation):
        assert all(image.shape[2] == 3 and image.any() for image in observation.images.values())
        state = observation.state
        if abs(state[5]) > 0.4:
            self.direction = -np.sign(state[5])
        chunk = np.tile([*state, *self.base], (50, 1))
        chunk[:, 5] += self.direction * 0.01 * np.arange(1, 51)
        chunk[:, 6:14:7] = 0
        return chunk


def driving():
    return Waving(base=(0.2, -0.1))
