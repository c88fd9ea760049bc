import numpy as np
import pytest

from r2a_ros import Corrector
from r2a_ros.datasets.demonstration import Demonstration
from r2a_ros.method.store.folder import write_model
from r2a_ros.robot.description import Robot
from r2a_ros.training.fitting import TrainingConfig
from r2a_ros.training.train import train

# Unequal arms, two fingers on one and none on the other, and columns that only one vector has.
ODD = Robot(
    name="odd",
    fps=20,
    state=("load", "a1", "a2", "a3", "thumb", "finger", "b1", "b2", "neck"),
    action=("b1", "b2", "a1", "a2", "a3", "thumb", "finger", "neck", "lamp"),
    base=("forward", "turn"),
    arms=(
        {"name": "a", "joints": ("a1", "a2", "a3"), "grippers": ("thumb", "finger")},
        {"name": "b", "joints": ("b1", "b2")},
    ),
)
INSTRUCTIONS = ("Put the cup on the shelf.", "open the drawer")


def demonstrate(seed, task=None):
    """Out to a random place, grip, and on to the task's own, in units of about 100. Joint b2 never moves."""
    rng = np.random.default_rng(seed)
    task = seed % 2 if task is None else task
    phase = np.linspace(0, 1, rng.integers(70, 90))
    start = np.array([0, 0, 0, 0]) + 30 * task + rng.normal(0, 3, 4)
    waypoints = [start, rng.normal([60, -40, 20, 50], 8), np.array([-50, -60, 80, -30]) * (-1) ** task]
    eased = phase - np.sin(4 * np.pi * phase) / (4 * np.pi)
    a1, a2, a3, b1 = (np.interp(eased, [0, 0.5, 1], column) for column in np.transpose(waypoints))
    grip, constant = np.interp(phase, [0.47, 0.53], [100, 10]), np.full(len(phase), 7.0)
    actions = np.column_stack([b1, constant, a1, a2, a3, grip, grip, constant, constant])
    states = np.column_stack([constant, a1, a2, a3, grip, grip, b1, constant, constant])
    states = np.vstack([states[:1], states[:-1]])
    return Demonstration(f"run {seed}", INSTRUCTIONS[task], 20.0, *(x.astype("f4") for x in (states, actions)))


@pytest.fixture(scope="session")
def odd_robot():
    return ODD


@pytest.fixture(scope="session")
def make_demo():
    return demonstrate


@pytest.fixture(scope="session")
def model():
    return train(ODD, [demonstrate(seed) for seed in range(40)], config=TrainingConfig(250))[0]


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_model(folder, model)
    return folder


@pytest.fixture(scope="session")
def corrector(model_folder):
    return Corrector.load(model_folder)
