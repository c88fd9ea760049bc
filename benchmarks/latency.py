"""Shows what the policy's delay does to success and smoothness, beside blocking execution.

The stand-in policy runs alone, in the same unshifted scenes for every row. A velocity jump is the largest
change in any arm joint's commanded velocity from one tick to the next.

python benchmarks/latency.py --episodes 60
"""

import argparse

import numpy as np
from tqdm import tqdm

from r2a_ros.control.interpolator import BLEND_S
from r2a_ros.evaluation.episode import EpisodeRunner, Trace
from r2a_ros.evaluation.trials import plan_trials
from r2a_ros.parameters import ControlSettings
from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation
from r2a_ros.sim.simulation import Simulation

DELAYS_S = (0.0, 0.03, 0.14, 0.4)
BLOCKING_STEPS = 25
SETTINGS = ControlSettings()


def run_overlapped(simulation, policy, trial):
    """The bridge's way: the next chunk is computed while this one plays."""
    runner = EpisodeRunner(simulation, policy)
    outcome = runner.run(trial)
    return outcome.success, outcome.seconds, outcome.starved_ticks, runner.trace


def run_blocking(simulation, policy, trial):
    """The way of openpi's ALOHA example: observe, stand still until the answer comes, play 25 steps of it."""
    instruction = simulation.reset(trial.task, trial.seed)
    trace, starved, queue = Trace([simulation.state]), 0, []
    wait = int(np.ceil(trial.delay_s / SETTINGS.period_s - 1e-6))
    while not simulation.success and len(trace.commands) * SETTINGS.period_s < SETTINGS.episode_timeout_s:
        if not queue:
            chunk = policy.infer(Observation(simulation.state, simulation.render(), instruction))
            queue = [trace.commands[-1]] * wait + list(chunk[:BLOCKING_STEPS])
            starved += wait if trace.switches else 0
            trace.switches += [len(trace.commands), len(trace.commands) + wait]  # the stop and the restart
        trace.commands.append(queue.pop(0))
        simulation.step(trace.commands[-1])
    return simulation.success, (len(trace.commands) - 1) * SETTINGS.period_s, starved, trace


def velocity_jumps(trace, joints):
    """The jumps at a new chunk's first command, in the shortest blend after it, and everywhere else."""
    commands = np.array(trace.commands)[:, joints]
    jumps = np.abs(np.diff(commands, 2, axis=0, prepend=commands[[0, 0]])).max(axis=1) / SETTINGS.period_s
    ticks = np.arange(len(jumps))
    age = ticks[:, None] - np.array(trace.switches)
    boundary = (age == 0).any(axis=1)
    blending = ((age > 0) & (age * SETTINGS.period_s < BLEND_S[0])).any(axis=1)
    return jumps[boundary], jumps[blending], jumps[~boundary & ~blending]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--episodes", type=int, default=60, help="for each row")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    simulation = Simulation()
    policy = load_policy("demo", simulation.robot)
    joints = simulation.robot.action_index(simulation.robot.joints)

    print(
        "| Execution | Delay (ms) | Success | Median time (s) | Starved ticks "
        "| Boundary, p99 | Boundary, worst | Next 0.3 s, p99 | Inside, p99 |"
    )
    print("|---" * 9 + "|")
    for name, run in (("Bridge", run_overlapped), ("Blocking", run_blocking)):
        for delay_s in DELAYS_S:
            trials = plan_trials(["none"], ["policy"], args.episodes, args.seed, delay_s=delay_s)
            results = [run(simulation, policy, trial) for trial in tqdm(trials, leave=False, disable=None)]
            successes, seconds, starved, traces = zip(*results, strict=True)
            jumps = zip(*(velocity_jumps(trace, joints) for trace in traces), strict=True)
            boundary, blending, inside = map(np.concatenate, jumps)
            print(
                f"| {name} | {1000 * delay_s:.0f} | {sum(successes)}/{len(trials)} "
                f"| {np.median(seconds):.1f} | {sum(starved)} | {np.percentile(boundary, 99):.3f} "
                f"| {boundary.max():.3f} | {np.percentile(blending, 99):.3f} "
                f"| {np.percentile(inside, 99):.3f} |",
                flush=True,
            )
    simulation.close()


if __name__ == "__main__":
    main()
