"""Times the live stack in simulation, and its replay. Run it on an otherwise idle machine.

It starts the nodes in a ROS domain of its own, runs a few recorded episodes, and replays the bag.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.control.messages import Source
from r2a_ros.evaluation.replay import replay
from r2a_ros.nodes import network, topics
from r2a_ros.nodes.client import connect
from r2a_ros.nodes.stack import processes
from r2a_ros.nodes.supervisor import supervise
from r2a_ros.sim.tasks import TASKS


def megabytes(pid):
    """Resident memory, libraries and DDS's shared segments included."""
    line = next(line for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines() if line.startswith("Rss"))
    return int(line.split()[1]) / 1024


def seconds(function, *arguments, **options):
    began = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - began, result


def main():
    os.environ["ROS_DOMAIN_ID"] = str(network.unused_domain())
    r2a = Path(sys.executable).with_name("r2a")
    help_s = min(seconds(subprocess.run, [r2a, "--help"], capture_output=True)[0] for _ in range(5))
    print(f"r2a --help: {help_s:.2f} s")
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        began, bag, heard = time.perf_counter(), Path(folder, "bag"), {source: {} for source in Source}
        with supervise(processes({"record": str(bag)}), log) as supervisor, connect(supervisor.check) as client:
            client.wait_until_ready(120)
            print(f"Launch to ready: {time.perf_counter() - began:.1f} s")
            for source, topic in topics.CHUNKS.items():
                client.node.create_subscription(
                    topic.type,
                    topic.name,
                    lambda chunk, times=heard[source]: times.setdefault(str(chunk.stamp), time.perf_counter()),
                    topic.qos,
                )
            for seed in range(9):
                instruction = client.reset_scene(list(TASKS)[seed % 3], seed, "start", 3)
                client.wait_until_ready(30)
                client.run_task(instruction)
            for name, child in supervisor.running.items():
                print(f"{name}: {megabytes(child.pid):.0f} MB")
        delays = [1000 * (at - heard[Source.POLICY][stamp]) for stamp, at in heard[Source.RETRIEVER].items()]
        print("Policy chunk to corrected chunk: p50 {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(delays, [50, 99])))

        load_s, _ = seconds(lambda: Corrector.load(share_path("models", "aloha_sim")).warm_up())
        replay_s, result = seconds(replay, bag)
        result.require_same()
        largest = max(stage.largest for stage in result.stages.values())
        print(
            f"Replay of {result.seconds:.0f} s: {replay_s:.1f} s, {result.seconds / replay_s:.0f}× real time,", end=" "
        )
        print(f"after {load_s:.1f} s of imports; largest difference {largest:.1g} rad")
        size = sum(file.stat().st_size for file in bag.iterdir())
        print(f"The bag takes {size / result.seconds / 1e6:.2f} MB a second.")


if __name__ == "__main__":
    main()
