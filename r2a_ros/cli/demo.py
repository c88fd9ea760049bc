"""`r2a demo`: the whole stack in simulation, on one shifted scene, without and with R2A."""

import argparse
import os
from pathlib import Path

from r2a_ros.errors import RobotError
from r2a_ros.parameters import SimParameters, parse

TITLES = {"off": "Stand-in policy alone", "correct": "With R2A"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("--task", default="banana_to_pot", help="banana_to_pot, cube_to_drawer or hand_over")
    parser.add_argument("--shift", default="light", help="how the scene differs from the demonstrations")
    parser.add_argument("--strength", default=5, help="how much, from 1 to 5")
    parser.add_argument("--seed", default=5004, help="which scene")
    parser.add_argument("--record", default="", metavar="DIR", help="also record a bag into this new folder")
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="for the video and log")


def run(args: argparse.Namespace) -> int:
    """Prints each episode's real outcome. Only a stack that does not work is an error."""
    from r2a_ros.launcher import network
    from r2a_ros.launcher.interfaces import ensure_built
    from r2a_ros.launcher.stack import processes
    from r2a_ros.launcher.supervisor import supervise
    from r2a_ros.sim.environment import environment_class

    scene = {name: getattr(args, name) for name in ("task", "seed", "shift", "strength")}
    wanted, values = processes(scene | {"record": args.record}), parse(SimParameters, scene)
    task, seed, shift, strength = values.task, values.seed, values.shift, values.strength
    environment_class("aloha")().reset(
        task, seed, shift, strength
    )  # Names a wrong task or shift before anything starts.
    ensure_built()
    from r2a_ros.nodes.clients.film import Film
    from r2a_ros.nodes.clients.stack import connect
    from r2a_ros.ui.video import Clip, write_side_by_side

    # The demo sends goals, so it must never share a domain with a stack that drives real arms.
    os.environ.update({"ROS_DOMAIN_ID": str(network.unused_domain()), network.VARIABLE: "local"})
    args.out.mkdir(parents=True, exist_ok=True)
    video, log_path = args.out / "demo.mp4", args.out / "nodes.log"
    print(f"Starting {', '.join(process.name for process in wanted)}; their log is {log_path}.", flush=True)
    clips: list[Clip] = []
    faults = 0
    with log_path.open("w") as log, supervise(wanted, log) as supervisor, connect(supervisor.check) as client:
        if not client.wait_until_ready(180).simulated:
            raise RobotError("A real robot answered in the demo's domain. Stop it, and run the demo again.")
        film = Film(client)
        for mode, title in TITLES.items():
            instruction = client.reset_scene(task, seed, shift, strength)
            if not clips:
                print(f"Task: {instruction!r}. Shift: {shift}, strength {strength}, seed {seed}.", flush=True)
            client.request("reset")
            client.wait_until_ready(30)
            result = client.run_task(instruction, mode)
            outcome = f"{'succeeded' if result.success else 'failed'} after {result.elapsed_s:.1f} s"
            print(f"  {title + ':':23}{outcome}. {'' if result.success else result.detail}", flush=True)
            clips.append((title, outcome, film.take()))
            # A policy that steers into something has failed the task; any other fault is the stack's.
            faults += result.fault and result.reason not in ("collision", "tracking_error")
    if faults:
        raise RobotError(f"The stack had a fault. See {log_path}.")
    write_side_by_side(video, clips, values.camera_rate_hz)
    print(f"Video: {video}\nThe default scene was picked to show R2A helping; `r2a eval` compares many, unpicked.")
    return 0
