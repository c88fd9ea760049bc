"""`r2a eval`: paired episodes in simulation, without ROS."""

import argparse
import os
import time
from contextlib import closing
from pathlib import Path

from r2a_ros.config import share_path
from r2a_ros.errors import ConfigError

SAVE_PERIOD_S = 30


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the options."""
    add = parser.add_argument
    add("--env", default="aloha", metavar="NAME", help="the environment (default aloha, our simulation)")
    add("--seed", type=int, default=0, metavar="S", help="the first episode's seed (default 0)")
    add("--episodes", type=int, default=15, metavar="N", help="episodes for each shift (default 15)")
    add(
        "--shifts",
        type=_names,
        metavar="A,B",
        help="of none, camera, start, language, light, background, noise and layout (default all)",
    )
    add("--methods", type=_names, metavar="A,B", help="of policy, start, knn, paper and r2a (default all)")
    add("--strength", type=int, metavar="1..5", help="one strength for every shift (default each in turn)")
    add(
        "--delay",
        type=float,
        default=0.14,
        metavar="SECONDS",
        help="the simulated time that each chunk takes to arrive (default 0.14)",
    )
    add("--policy", default="demo", metavar="URL", help="the frozen policy (default demo, a stand-in)")
    add("--policy-config", metavar="NAME|FILE", help="the policy's conventions")
    add("--model", type=Path, metavar="DIR", help="the R2A model (default the shipped aloha_sim)")
    add(
        "--jobs",
        type=int,
        metavar="N",
        help="processes (default one a core for a stand-in, and 1 for other policies)",
    )
    add("--json", type=Path, metavar="FILE", help="also write every episode's outcome here, beside earlier ones")
    add("--resume", action="store_true", help="run only the episodes that the --json file lacks")


def run(args: argparse.Namespace) -> int:
    """Runs the trials and prints the table."""
    from tqdm import tqdm

    from r2a_ros.evaluation.results import ResultsFile
    from r2a_ros.evaluation.summary import summarize
    from r2a_ros.evaluation.trials import METHODS, Outcome, Trial, plan_trials
    from r2a_ros.evaluation.workers import Subject, run_trials
    from r2a_ros.method.store.folder import read_model
    from r2a_ros.policies.urls import kind_of, redact
    from r2a_ros.sim.environment import environment_class

    model = args.model or share_path("models", "aloha_sim")
    manifest, stored = read_model(model)
    shifts = environment_class(args.env).shifts if args.shifts is None else args.shifts
    methods = list(METHODS if args.methods is None else args.methods)
    if "paper" in methods and not stored.part("published"):
        advice = "The `paper` baseline needs a gate of its own, which `r2a train --paper-gate` adds to a model"
        if args.methods is not None:
            raise ConfigError(f"{advice}. Train so, or leave it out of --methods.")
        print(f"{advice}. It is left out.")
        methods.remove("paper")
    trials = plan_trials(shifts, methods, args.episodes, args.seed, args.strength, args.delay, args.env)
    corrected = set(methods) != {"policy"}
    # Another policy may keep an episode's state on its server, or fill the memory with one copy.
    stand_in = kind_of(args.policy) == "demo"
    jobs = args.jobs if args.jobs is not None else len(os.sched_getaffinity(0)) if stand_in else 1
    if jobs < 1:
        raise ConfigError(f"--jobs must be 1 or more, not {jobs}.")
    if args.resume and not args.json:
        raise ConfigError("--resume needs the earlier run's file. Give it with --json.")
    if args.json:
        args.json.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(args.json.parent, os.W_OK) or (
            args.json.exists() and not (args.json.is_file() and os.access(args.json, os.W_OK))
        ):
            raise ConfigError(f"Cannot write {args.json}. Give --json the path of a file that you may write.")

    policy = " ".join(filter(None, (redact(args.policy), args.policy_config)))
    file = ResultsFile(args.json, policy, manifest.hash, trials, args.resume) if args.json else None
    earlier = file.outcomes if file and args.resume else {}
    measured: dict[Trial, Outcome] = {}
    left, saved_at = [trial for trial in trials if trial not in earlier], time.monotonic()
    try:
        results = run_trials(
            Subject(args.policy, args.policy_config, model if corrected else None, args.env), left, jobs
        )
        with closing(results):
            for outcome in tqdm(results, total=len(left), unit="episode", mininterval=1, disable=None):
                measured[outcome.trial] = outcome
                if file and time.monotonic() > saved_at + SAVE_PERIOD_S:
                    file.save(list(measured.values()))
                    saved_at = time.monotonic()
    finally:
        # An interrupted run keeps what it has measured, and prints it even if the file cannot be written.
        known = earlier | measured
        outcomes = [known[trial] for trial in trials if trial in known]
        try:
            if file and measured:
                file.save(list(measured.values()))
        finally:
            if outcomes:
                print(f"Policy: {redact(args.policy)}{', a stand-in and not a VLA' if stand_in else ''}")
                print(summarize(outcomes))
        if file and file.backup:
            print(f"{args.json} held results of another model or release. They are now in {file.backup}.")
        if file and outcomes and (others := len(file.outcomes) - len(outcomes)):
            print(f"{args.json} also holds {others} other episode(s), which `r2a report` includes.")
    return 0
