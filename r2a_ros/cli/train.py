"""`r2a train`: fits a model to demonstrations."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from r2a_ros.errors import ConfigError

if TYPE_CHECKING:
    from r2a_ros.datasets.demonstration import Demonstration
    from r2a_ros.robot.description import Robot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--robot", required=True, metavar="NAME|FILE", help="the robot description")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder, or a model to replace")
    parser.add_argument("--policy", metavar="URL", help="train the gate on this policy's chunks too")
    parser.add_argument("--policy-config", metavar="NAME|FILE", help="the policy's conventions")
    parser.add_argument(
        "--paper-gate",
        action="store_true",
        help="also train the paper's gate, which `r2a eval` needs for its `paper` baseline",
    )
    parser.add_argument("--seed", type=int, default=0, help="for the split and the weights (default: 0)")


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """The arguments that `read_demonstrations` needs."""
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA", help="demonstration folders or files")
    parser.add_argument("--instruction", metavar="TEXT", help="for demonstrations that store none")


def read_demonstrations(
    args: argparse.Namespace, robot: "Robot", known: Sequence["Demonstration"] = ()
) -> list["Demonstration"]:
    """The usable demonstrations that are not `known` yet. Prints what was skipped and assumed."""
    from r2a_ros.datasets.loading import load_demonstrations
    from r2a_ros.training.corpus import without_copies

    corpus = load_demonstrations([path.expanduser() for path in args.data], robot, args.instruction)
    demonstrations, copies = without_copies(corpus.demonstrations, known)
    for line in [f"{skipped.name}: {skipped.reason}" for skipped in corpus.skipped] + copies:
        print(f"Skipped {line}")
    sources: dict[str, list[str]] = {}
    for source, _, note in (line.partition(": ") for line in corpus.notes):
        sources.setdefault(note, []).append(source)
    for note, (first, *others) in sources.items():
        print(f"Note: {first}{f' and {len(others)} more' if others else ''}: {note}")
    frames = sum(len(demo.states) for demo in demonstrations)
    print(f"Read {len(demonstrations)} demonstration(s), {frames:,} frames.", flush=True)
    return demonstrations


def run(args: argparse.Namespace) -> int:
    from r2a_ros.method.store.folder import Model, lock_model
    from r2a_ros.policies.loading import load_policy
    from r2a_ros.policies.urls import redact
    from r2a_ros.robot.description import load_robot
    from r2a_ros.training.corpus import MIN_DEMONSTRATIONS, require_learnable
    from r2a_ros.training.views import describe_views, with_views

    if args.policy_config and not args.policy:
        raise ConfigError("--policy-config describes a policy. Give its URL with --policy too.")
    if not 0 <= args.seed < 2**63:
        raise ConfigError(f"--seed must be from 0 to {2**63 - 1}.")
    robot, out = load_robot(args.robot), args.out.expanduser()
    # The lock spans the training, and is not waited for: this model would replace whatever another writer added.
    with lock_model(out, timeout_s=0) as write:
        with ExitStack() as cleanup:
            if policy := load_policy(args.policy, robot, args.policy_config) if args.policy else None:
                cleanup.callback(policy.close)
            demonstrations = read_demonstrations(args, robot)
            require_learnable(robot, demonstrations)
            views = with_views(Model(robot, demonstrations, {})).weights

            from r2a_ros.training.fitting import TrainingConfig
            from r2a_ros.training.replay import replay
            from r2a_ros.training.train import train

            proposals = None
            if policy:
                proposals = replay(policy, f"{redact(args.policy)} {args.policy_config}", robot, demonstrations)
        model, report = train(robot, demonstrations, proposals, args.seed, TrainingConfig(paper_gate=args.paper_gate))
        model.weights.update(views)
        manifest = write(model)
    print(report)
    print(describe_views(model))
    if len(demonstrations) < MIN_DEMONSTRATIONS * len(manifest.instructions):
        print(f"Note: each wording is a task, and some have fewer than {MIN_DEMONSTRATIONS} demonstrations.")
    print(f"Wrote {out}: {len(demonstrations)} demonstrations of {len(manifest.instructions)} task(s).")
    return 0
