"""Times the stack's start in simulation, then records and replays a few episodes. Run it when idle."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playback import cpu_seconds, megabytes, running

from r2a_ros.evaluation.replay import replay
from r2a_ros.launcher.stack import processes
from r2a_ros.sim.tasks import TASKS


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=3)
    args = parser.parse_args()
    r2a = Path(sys.executable).with_name("r2a")
    help_s = min(seconds(subprocess.run, [r2a, "--help"], capture_output=True)[0] for _ in range(5))
    print(f"r2a --help: {help_s:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        began, bag = time.perf_counter(), Path(folder, "bag")
        with running(processes({"record": str(bag)})) as (supervisor, client):
            client.wait_until_ready(120)
            ready_s = time.perf_counter() - began
            used_s = {name: cpu_seconds(child.pid) for name, child in supervisor.running.items()}
            print(f"Launch to ready: {ready_s:.1f} s, and {sum(used_s.values()):.1f} s of processor time")
            for seed in range(args.episodes):
                instruction = client.reset_scene(list(TASKS)[seed % len(TASKS)], seed, "start", 3)
                client.wait_until_ready(30)
                client.run_task(instruction)
            for name, child in supervisor.running.items():
                print(f"{name}: {used_s[name]:.1f} s of that, and {megabytes(child.pid):.0f} MB after the episodes")

        result = replay(bag)
        result.require_same()
        largest = max(stage.largest for stage in result.stages.values())
        print(f"A replay of {result.seconds:.0f} s differs by {largest:.1g} rad at most.")
        size = sum(file.stat().st_size for file in bag.iterdir())
        print(f"The bag takes {size / result.seconds / 1e6:.2f} MB a second.")


if __name__ == "__main__":
    main()
