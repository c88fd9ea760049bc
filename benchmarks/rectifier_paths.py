"""Plays the rectifier's paths in MuJoCo, from random collision-free poses anywhere within the joint limits.

Each path goes through the bridge's command loop, in a scene with its objects. Any contact of an arm counts.
"""

import argparse
import time

import numpy as np
from tqdm import tqdm

from r2a_ros import Corrector
from r2a_ros.config import share_path
from r2a_ros.control.controller import Controller
from r2a_ros.errors import PlanningError
from r2a_ros.messages import Chunk, Goal, Mode, Reason, Source
from r2a_ros.parameters import ControlSettings
from r2a_ros.robot.kinematics import joint_values
from r2a_ros.sim.simulation import Simulation
from r2a_ros.sim.tasks import TASKS

ARRIVED_RAD = 0.05


def trial(simulation: Simulation, corrector: Corrector, seed: int) -> tuple[str, list[tuple[str, str]], float]:
    """How the move ended, the first contacts that it made, and the CPU seconds that planning took."""
    robot, random = simulation.robot, np.random.default_rng(seed)
    instruction = simulation.reset(list(TASKS)[seed % len(TASKS)], seed)
    joints = robot.state_index(robot.joints)
    while True:
        pose = random.uniform(0, 1, len(robot.state))
        pose[joints] = random.uniform(joint_values(robot, "lower"), joint_values(robot, "upper"))
        simulation.set_pose(pose)
        if not simulation.arm_contacts():
            break
    corrector.reset(instruction)
    began = time.process_time()
    try:
        path = corrector.rectify(pose)
    except PlanningError:
        return "refused", [], time.process_time() - began
    planning_s = time.process_time() - began

    controller, episode, contacts, now = Controller(robot, ControlSettings(), robot.fps), None, [], 0.0
    while not (episode and episode.hold):
        for arm in robot.arms:
            controller.watchdog.on_joints(arm.name, simulation.state[robot.state_index(arm.joints + arm.grippers)], now)
        episode = episode or controller.start(now, Goal.START, instruction, Mode.CORRECT)
        tick = controller.tick(now)
        if tick.path_query:
            controller.on_chunk(Chunk(episode.number, now, Source.RECTIFIER, path, 1 / robot.fps, robot.action), now)
        pose = tick.command.pose if tick.command else pose
        simulation.step(pose)
        contacts = contacts or simulation.arm_contacts()
        now += 1 / robot.fps
    near = np.abs(simulation.state - path[-1])[joints].max() < ARRIVED_RAD
    return "arrived" if near and episode.hold.reason is Reason.DONE else episode.hold.reason.value, contacts, planning_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=100_000)
    args = parser.parse_args()
    simulation, corrector = Simulation(), Corrector.load(share_path("models", "aloha_sim"))
    corrector.warm_up(retriever=False)
    seeds = range(args.seed, args.seed + args.poses)
    results = [trial(simulation, corrector, seed) for seed in tqdm(seeds, disable=None)]
    for seed, (outcome, contacts, _) in zip(seeds, results, strict=True):
        if outcome != "arrived" or contacts:
            print(f"seed {seed}: {outcome} {contacts}")
    outcomes, contacts, planning_s = zip(*results, strict=True)
    median, slow = 1000 * np.percentile(planning_s, [50, 99])
    print(f"{outcomes.count('arrived')} of {args.poses} arrived, and {sum(map(bool, contacts))} made contact.")
    print(f"Sampling and planning took {median:.0f} ms of CPU at the median, and {slow:.0f} ms at the 99th percentile.")


if __name__ == "__main__":
    main()
