"""What the networks share."""

from typing import TypeVar

import torch
from torch import nn

from r2a_ros.arrays import Floats

Network = TypeVar("Network", bound=nn.Module)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """A perceptron with one hidden layer."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def restore(network: Network, weights: dict[str, Floats]) -> Network:
    """The network with stored weights, ready for inference."""
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.eval().requires_grad_(False)
