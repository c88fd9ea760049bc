"""Follows each node's memory over episodes against played-back drivers, with two 640×480 cameras.

Libraries are left out until the last line: the kernel drops their pages at will, which could hide a leak.

python benchmarks/memory.py --minutes 60
"""

import argparse
import tempfile
import time
from collections import Counter

import numpy as np
from playback import cpu_seconds, episodes, megabytes, played_stack, running

CAMERA_HZ = 4
"""The black box keeps four frames a second, and the policy takes two."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        running(played_stack(folder, CAMERA_HZ)[1].values()) as (supervisor, client),
    ):
        client.wait_until_ready(120)
        pids = {name: child.pid for name, child in supervisor.running.items() if name.endswith("_node")}
        began, used_s = time.monotonic(), sum(map(cpu_seconds, pids.values()))
        print(f"{'minutes':>8}" + "".join(f"{name:>16}" for name in pids))
        rows, endings = [], Counter()
        for result in episodes(client, 60 * args.minutes):
            endings[result.reason] += 1
            rows.append([(time.monotonic() - began) / 60, *(megabytes(pid, "Anonymous") for pid in pids.values())])
            print(f"{rows[-1][0]:8.1f}" + "".join(f"{size:13.1f} MB" for size in rows[-1][1:]), flush=True)
        resident = [megabytes(pid) for pid in pids.values()]
        share = (sum(map(cpu_seconds, pids.values())) - used_s) / (time.monotonic() - began)
    # The black box and the allocators fill up first, so the trend is that of the later half.
    later = np.array(rows[len(rows) // 2 :])
    if len(later) > 1:
        growth = 60 * np.polyfit(later[:, 0], later[:, 1:], 1)[0]
        print(f"{'an hour':>8}" + "".join(f"{size:+13.1f} MB" for size in growth))
    print("resident" + "".join(f"{size:13.1f} MB" for size in resident))
    print(f"The episodes ended with {dict(endings)}. The nodes used {share:.0%} of a core.")


if __name__ == "__main__":
    main()
