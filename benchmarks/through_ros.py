"""Runs the benchmark's own scenes through the five live nodes, to compare with `r2a eval` on the same seeds."""

import argparse
import os
import tempfile

from tqdm import tqdm

from r2a_ros.evaluation.trials import plan_trials
from r2a_ros.launcher import network
from r2a_ros.launcher.stack import processes
from r2a_ros.launcher.supervisor import supervise
from r2a_ros.nodes.clients.stack import connect


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shift", default="camera")
    parser.add_argument("--episodes", type=int, default=30)
    parser.add_argument("--seed", type=int, default=30000)
    args = parser.parse_args()
    os.environ["ROS_DOMAIN_ID"] = str(network.unused_domain())
    failed = []
    with tempfile.TemporaryFile("w") as log, supervise(processes({}), log) as nodes, connect(nodes.check) as client:
        client.wait_until_ready(120)
        for trial in tqdm(plan_trials([args.shift], ["r2a"], args.episodes, args.seed), disable=None):
            instruction = client.reset_scene(trial.task, trial.seed, trial.shift, trial.strength)
            client.request("reset")
            client.wait_until_ready(30)
            if not (result := client.run_task(instruction)).success:
                failed.append(f"{trial.seed} ({result.reason})")
    print(f"{args.episodes - len(failed)} of {args.episodes} succeeded. Failed: {', '.join(failed) or 'none'}.")


if __name__ == "__main__":
    main()
