"""Times `Corrector.correct` beside brute-force search over as many rows as the graph has nodes.

The graph is grown to each size from the model's own demonstrations, each copy smoothly displaced.

python benchmarks/correction.py models/aloha_sim
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import argparse
import itertools
import time
from dataclasses import replace

import numpy as np

from r2a_ros import Corrector
from r2a_ros.method.components import Components
from r2a_ros.method.retrieval.tuning import RETRIEVAL
from r2a_ros.method.store.folder import read_model

LENGTH = 50
BASELINE_WIDTH = 392


def displaced(model, demo, rng):
    """The demonstration along another path, as far off as demonstrations are from their neighbours."""
    robot, size = model.robot, 0.1 * model.part("scales")["unit"]
    time_s = np.arange(len(demo.states))[:, None] / demo.fps
    shift = rng.normal(0, size, len(robot.joints)) * np.sin(time_s + rng.uniform(0, 7, len(robot.joints)))
    states, actions = demo.states.copy(), demo.actions.copy()
    states[:, robot.state_index(robot.joints)] += shift
    actions[:, robot.action_index(robot.joints)] += shift
    return replace(demo, states=states, actions=actions)


def grown(model, nodes, rng):
    """The model with enough demonstrations for at least `nodes` nodes."""
    demonstrations, sources = [], itertools.cycle(rng.permutation(len(model.demonstrations)))
    while nodes > 0:
        demo = displaced(model, model.demonstrations[next(sources)], rng)
        demonstrations.append(demo)
        nodes -= len(demo.states) / max(round(RETRIEVAL.node_s * demo.fps), 1)
    return replace(model, demonstrations=demonstrations)


def milliseconds(function, *arguments):
    """The processor time of one call."""
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def time_corrections(corrector, model, rng, count):
    """The time of a correction at every tenth step of new demonstrations."""
    times = []
    while len(times) < count:
        demo = displaced(model, model.demonstrations[rng.integers(len(model.demonstrations))], rng)
        corrector.reset(demo.instruction)
        for step, state in enumerate(demo.states):
            corrector.observe(state, demo.actions[max(step - 1, 0)])
            if step % 10 == 0:
                chunk = demo.actions.take(step + np.arange(LENGTH), 0, mode="clip")
                times.append(milliseconds(corrector.correct, chunk))
    return times


def time_baseline(rows, norms):
    """The fastest plain search: one matrix-vector product against stored norms, and a partial sort."""
    return [milliseconds(lambda q: np.argpartition(norms - 2 * (rows @ q), 8), row) for row in rows[:10]]


def time_in_turns(corrector, first, model, nodes, rng):
    """Its corrections, the `first` size's and the baseline, in turns, so that a change of speed reaches all three."""
    rows = rng.random((nodes, BASELINE_WIDTH), np.float32)
    norms, ours, firsts, baseline = np.einsum("ij,ij->i", rows, rows), [], [], []
    for _ in range(10):
        ours += time_corrections(corrector, model, rng, 100)
        firsts += time_corrections(first, model, rng, 50) if first else []
        baseline += time_baseline(rows, norms)
    return ours, firsts or ours, baseline


def time_build(model, count, rng):
    """The seconds to build the graph of `count` demonstrations."""
    sources = itertools.islice(itertools.cycle(model.demonstrations), count)
    large = replace(model, demonstrations=[displaced(model, demo, rng) for demo in sources])
    return min(milliseconds(getattr, Components(large), "retrieval") for _ in range(2)) / 1000


def time_rectifier(model, rng):
    """The time to sample and plan from starts that are displaced by 1.5 units."""
    corrector, times = Corrector(Components(model)), []
    corrector.warm_up(retriever=False)
    joints = model.robot.state_index(model.robot.joints)
    for index in rng.integers(len(model.demonstrations), size=30):
        demo = model.demonstrations[index]
        state, direction = demo.states[0].copy(), rng.normal(size=len(joints))
        state[joints] += 1.5 * model.part("scales")["unit"] * direction / np.linalg.norm(direction)
        corrector.reset(demo.instruction)
        times.append(milliseconds(corrector.rectify, state))
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--nodes", type=int, nargs="+", default=[28_000, 280_000])
    args = parser.parse_args()
    model, rng = read_model(args.model)[1], np.random.default_rng(0)
    Corrector(Components(model)).warm_up()

    print("    nodes  demonstrations  build s  p50 ms  p99 ms  baseline ms  p50/baseline  p50/first")
    first = None
    for nodes in args.nodes:
        large = grown(model, nodes, rng)
        corrector = Corrector(Components(large))
        build_s = milliseconds(corrector.warm_up, True, False) / 1000
        ours, firsts, brute_force = time_in_turns(corrector, first, model, nodes, rng)
        (p50, p99), baseline = np.percentile(ours, [50, 99]), np.median(brute_force)
        print(
            f"{nodes:9,}{len(large.demonstrations):16,}{build_s:9.1f}{p50:8.2f}{p99:8.2f}"
            f"{baseline:13.2f}{p50 / baseline:14.2f}{p50 / np.median(firsts):11.2f}"
        )
        first = first or corrector
    usual_s, large_s = time_build(model, 500, rng), time_build(model, 5000, rng)
    print(f"graph: {usual_s:.2f} s for 500 demonstrations, {large_s:.2f} s for 5,000, or {large_s / usual_s:.1f}×")
    print(f"rectify: p50 {np.median(time_rectifier(model, rng)):.0f} ms")


if __name__ == "__main__":
    main()
