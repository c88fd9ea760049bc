"""What the networks share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from r2a_ros.arrays import Floats

Network = TypeVar("Network", bound=nn.Module)


class Perceptron(nn.Sequential):
    """A perceptron with one hidden layer."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))

    def __call__(self, input: Tensor) -> Tensor:
        """Runs no module hooks, for the same reason that `forward` calls no layers."""
        return self.forward(input)

    def forward(self, input: Tensor) -> Tensor:
        """Applies the weights directly: calling layers this small costs more than their arithmetic."""
        first, _, last = cast("list[nn.Linear]", self)
        return linear(linear(input, first.weight, first.bias).relu_(), last.weight, last.bias)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps torch to one thread. These networks gain nothing from more, and stall when cores are busy."""
    threads = torch.get_num_threads()
    if threads > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        if threads > 1:
            torch.set_num_threads(threads)


def restore(network: Network, weights: dict[str, Floats]) -> Network:
    """The network with stored weights, ready for inference."""
    network.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return network.eval().requires_grad_(False)
