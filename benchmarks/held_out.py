"""How much of a corrupted chunk's error `Corrector` removes, on demonstrations that its model never saw.

python benchmarks/held_out.py DATA --robot aloha --instruction "hand over the cube"
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from r2a_ros import Corrector
from r2a_ros.datasets.loading import load_demonstrations
from r2a_ros.method.store.folder import write_model
from r2a_ros.robot.description import load_robot
from r2a_ros.training.train import train

LENGTH = 50
STRIDE = 10


def corrupt(case, actions, step, joints, veer):
    """The chunk that a faulty policy would give at `step`."""
    steps = step + np.arange(LENGTH)
    chunk = actions[steps]
    if case == "veer":
        chunk[:, joints] += np.linspace(0, 1, LENGTH)[:, None] * veer
    elif case == "lag":
        chunk = actions[np.maximum(steps - 10, 0)]
    elif case == "shrink":
        chunk = chunk[0] + 0.3 * (chunk - chunk[0])
    return chunk


def measure(corrector, demonstrations, veer, rng):
    """The mean error before and after correction, by case, as the norm over the arm joints."""
    joints = corrector.robot.action_index(corrector.robot.joints)
    errors = defaultdict(list)
    for case in ("correct", "veer", "lag", "shrink"):
        for demo in demonstrations:
            corrector.reset(demo.instruction)
            for step in range(len(demo.states) - LENGTH + 1):
                corrector.observe(demo.states[step], demo.actions[step - 1] if step else None)
                if step % STRIDE == 0:
                    direction = rng.normal(size=len(joints))
                    chunk = corrupt(case, demo.actions, step, joints, veer * direction / np.linalg.norm(direction))
                    misses = np.stack([chunk, corrector.correct(chunk).actions]) - demo.actions[step : step + LENGTH]
                    errors[case].append(np.linalg.norm(misses[..., joints], axis=-1).mean(1))
    return {case: np.mean(values, 0) for case, values in errors.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--robot", required=True)
    parser.add_argument("--instruction")
    parser.add_argument("--veer", type=float, default=0.3, help="norm at the chunk's end, in joint units")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    robot, rng = load_robot(args.robot), np.random.default_rng(args.seed)
    demonstrations = load_demonstrations([args.data], robot, args.instruction).demonstrations
    shuffled = [demonstrations[index] for index in rng.permutation(len(demonstrations))]
    unseen, training = shuffled[: len(shuffled) // 5], shuffled[len(shuffled) // 5 :]
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), train(robot, training, seed=args.seed)[0])
        errors = measure(Corrector.load(folder), unseen, args.veer, rng)

    print(f"{len(unseen)} unseen demonstrations; correct chunks move by {errors.pop('correct')[1]:.4f}")
    for case, (before, after) in errors.items():
        print(f"{case:<8}{before:8.3f} ->{after:7.3f}   ratio {after / before:.2f}")
    print(f"mean ratio {np.mean([after / before for before, after in errors.values()]):.2f}")


if __name__ == "__main__":
    main()
