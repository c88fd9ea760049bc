"""The first half of scripts/build_models: records the experts and trains the stand-in policies on them.

python -m r2a_ros.sim.rebuild
"""

import itertools
from pathlib import Path

import torch
import yaml
from tqdm import tqdm

from r2a_ros.config import share_path
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.policies.stand_in_network import MOVERS
from r2a_ros.sim.imitation import train_stand_in
from r2a_ros.sim.recording import record_episode
from r2a_ros.sim.simulation import Simulation
from r2a_ros.sim.tasks import TASKS

EPISODES = 300
"""Demonstrations of each task."""
FIRST_SEED = 1_000_000
"""Far from the seeds that evaluations use, so that they meet no demonstrated scene."""


def record_demonstrations(simulation: Simulation, folder: Path, episodes: int) -> list[Path]:
    """Writes TASK/episode_N.hdf5 for every task, and robot.yaml, which names the simulation's cameras."""
    paths = []
    seeds = itertools.count(FIRST_SEED)
    for task, number in tqdm(list(itertools.product(TASKS, range(episodes))), desc="Recording"):
        paths.append(folder / task / f"episode_{number}.hdf5")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        while not record_episode(simulation, task, next(seeds), paths[-1]):
            tqdm.write(f"The expert failed at {task}; trying another scene.")
    (folder / "robot.yaml").write_text(yaml.safe_dump(simulation.robot.model_dump(mode="json")))
    return paths


def main() -> None:
    """Fills runs/demonstrations and replaces the weights in models/demo_policy."""
    # Attention weights underflow as they sharpen, and denormal numbers are slow.
    torch.set_flush_denormal(True)
    simulation = Simulation()
    paths = record_demonstrations(simulation, share_path("runs", "demonstrations"), EPISODES)
    simulation.close()
    demonstrations = load_demonstrations(paths, simulation.robot).demonstrations
    for kind in MOVERS:
        train_stand_in(simulation.robot, demonstrations, kind).save(share_path("models", "demo_policy"))


if __name__ == "__main__":
    main()
