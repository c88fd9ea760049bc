"""Times the commands on a small input, a usual one and one ten times that. Times are processor seconds.

DATA is a folder of ALOHA HDF5 episodes at 50 Hz, whose motion is displaced to make more. The bags repeat the recorded
run in test/data. With --train, this instead times `r2a train` on 150 episodes, and keeps the model.

python benchmarks/commands.py DATA [--train DIR]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from r2a_ros.config import share_path
from r2a_ros.recording.bag import Bag
from r2a_ros.recording.versions import typestore
from r2a_ros.recording.writer import BagWriter

EPISODES, RUNS, TRIALS = (5, 50, 500), (1, 10, 100), (1, 6, 60)
RUN = Path(__file__).parents[1] / "test" / "data" / "run"
MODEL = share_path("models", "aloha_sim")
INSTRUCTION = ["--instruction", "hand the cube to the other arm"]
SHIFT_RAD = 0.03


def write_episodes(data, folder, count):
    folder.mkdir()
    sources, rng = sorted(data.glob("*.hdf5")), np.random.default_rng(0)
    if not sources:
        raise SystemExit(f"{data} holds no .hdf5 files.")
    for number in range(count):
        with (
            h5py.File(sources[number % len(sources)]) as source,
            h5py.File(folder / f"episode_{number}.hdf5", "w") as file,
        ):
            file.attrs.update(source.attrs)
            time_s = np.arange(len(source["action"]))[:, None] / 50
            shift = rng.normal(0, SHIFT_RAD, 14) * np.sin(time_s + rng.uniform(0, 7, 14)) * (np.arange(14) % 7 < 6)
            for key in ("action", "observations/qpos"):
                file[key] = (source[key][:, :14] + shift).astype(np.float32)
    return folder


def write_bag(folder, count):
    """The run, `count` times over, each time as a new episode."""
    bag, writer = Bag(RUN), BagWriter(folder)
    messages = list(bag.read(bag.types))
    span_s = messages[-1][1] - messages[0][1] + 1
    for copy in range(count):
        for topic, time_s, message in messages:
            for part in (message, getattr(message, "status", None), *getattr(message, "events", ())):
                if getattr(part, "episode", 0):
                    part.episode += 100
            data = bytes(typestore().serialize_cdr(message, bag.types[topic]))
            writer.add(topic, bag.types[topic], round((time_s + copy * span_s) * 1e9), data)
        writer.commit()
    writer.close()
    return folder, count * span_s


def r2a(*arguments):
    """The processor seconds, wall seconds and peak megabytes of a command."""
    command, began = [Path(sys.executable).with_name("r2a"), *arguments], time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=output, stderr=output).pid, 0)
        if status:
            output.seek(0)
            raise SystemExit(f"r2a {arguments[0]} failed: {output.read()[-2000:]}")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024


def show(name, sizes, results):
    cells = [f"{size:>13}{cpu_s:6.1f} s{peak:5.0f} MB" for size, (cpu_s, _, peak) in zip(sizes, results, strict=True)]
    print(f"{name:8}{''.join(cells)}   ×{results[2][0] / results[1][0]:.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--train", type=Path, metavar="DIR")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.train:
            data = write_episodes(args.data, folder / "data", 150)
            result = r2a("train", data, "--robot", "aloha", "--out", args.train, *INSTRUCTION)
            print("train: {:.0f} s of processor time, {:.0f} s by the clock, {:.0f} MB".format(*result))
            return
        sets = [write_episodes(args.data, folder / f"data_{count}", count) for count in EPISODES]
        sizes = [f"{count} episodes" for count in EPISODES]
        show("inspect", sizes, [r2a("inspect", data) for data in sets])
        show("add", sizes, [r2a("add", shutil.copytree(MODEL, f"{data}_model"), data, *INSTRUCTION) for data in sets])
        bags, spans = zip(*(write_bag(folder / f"bag_{count}", count) for count in RUNS), strict=True)
        sizes = [f"{span_s:.0f} s bag" for span_s in spans]
        show("replay", sizes, [r2a("replay", bag, "--model", MODEL, "--tolerance", "1") for bag in bags])
        show("report", sizes, [r2a("report", bag) for bag in bags])
        scenes = ["--shifts", "light", "--methods", "r2a", "--jobs", "1", "--episodes"]
        show("eval", [f"{count} episodes" for count in TRIALS], [r2a("eval", *scenes, str(count)) for count in TRIALS])


if __name__ == "__main__":
    main()
