"""`r2a replay`: runs a recording through the corrector and the command loop again."""

import argparse
from pathlib import Path

from r2a_ros.errors import ConfigError
from r2a_ros.evaluation import TOLERANCE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declares the arguments."""
    parser.add_argument("bag", type=Path, metavar="BAG", help="a folder from record:=DIR or `ros2 bag record -a`")
    parser.add_argument("--model", type=Path, metavar="DIR", help="the model to try; by default, the recorded one")
    parser.add_argument("--policy", metavar="URL", help="a policy to try on the recorded observations")
    parser.add_argument("--policy-config", metavar="NAME|FILE", help="that policy's conventions")
    parser.add_argument("--tolerance", type=float, default=TOLERANCE, metavar="RAD", help="default: %(default)s")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")


def run(args: argparse.Namespace) -> int:
    """Fails if any stage differs by more than the tolerance."""
    from r2a_ros.evaluation.replay import replay

    if not args.tolerance >= 0:
        raise ConfigError(f"Give a tolerance of 0 or more, not {args.tolerance}.")
    result = replay(args.bag, args.model, args.policy, args.policy_config, args.tolerance)
    print(f"Replayed {result.seconds:.1f} s.\n{'stage':10} {'compared':>8} {'mean':>9} {'largest':>9}")
    for name, stage in result.stages.items():
        print(f"{name:10} {stage.compared:8} {stage.total / max(stage.compared, 1):9.2g} {stage.largest:9.2g}")
    if result.skipped_ticks:
        print(f"{result.skipped_ticks} commands were left out, as the bag lacks earlier ticks of their episode.")
    if result.unbounded:
        print("The run was made before R2A's authority had a bound, and is replayed so. --model applies the bound.")
    if args.model or args.policy:
        print("This is open-loop: every observation is from the recorded run, whatever else would have happened.")
    print(f"First difference. {result.first}" if result.first else f"No difference over {args.tolerance:g}.")
    if args.junit:
        args.junit.parent.mkdir(parents=True, exist_ok=True)
        args.junit.write_bytes(result.to_junit())
    return int(result.first is not None)
