"""`r2a serve`: R2A in front of a policy, as an openpi or GR00T server."""

import argparse
import contextlib
import logging
from pathlib import Path

from r2a_ros.errors import ConfigError

SIMULATED_ROBOTS = ("libero", "robotwin")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--policy", required=True, metavar="URL", help="the frozen policy")
    parser.add_argument("--model", required=True, type=Path, metavar="DIR", help="the R2A model")
    parser.add_argument("--port", required=True, type=int, help="where clients connect; 0 takes a free port")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument(
        "--protocol",
        choices=("openpi", "gr00t"),
        help="what clients speak (default: gr00t for a gr00t:// policy, otherwise openpi)",
    )
    parser.add_argument("--policy-config", metavar="NAME|FILE", help="the policy's conventions")
    parser.add_argument(
        "--client-config",
        metavar="NAME|FILE",
        help="the clients' conventions (default: the policy's for the same protocol, else a preset)",
    )
    parser.add_argument("--robot", metavar="NAME|FILE", help="geometry for planning (default: the model's)")
    parser.add_argument("--instruction", metavar="TEXT", help="for clients that send none")
    parser.add_argument(
        "--steps", type=int, metavar="N", help="steps of each chunk that clients execute (default: estimated)"
    )
    parser.add_argument(
        "--rectify",
        action="store_true",
        default=None,
        help="move to a demonstrated start first (default: if the robot has geometry or is simulated)",
    )
    parser.add_argument("--no-rectify", action="store_false", dest="rectify", help="never move to a start first")
    parser.add_argument(
        "--policy-rate",
        type=float,
        default=0.0,
        metavar="HZ",
        help="steps a second in the policy's chunks, and at the clients (default: the demonstrations')",
    )
    parser.add_argument("--no-retry", action="store_true", help="never try a missed grasp again")
    parser.add_argument(
        "--max-gate", type=float, default=1.0, metavar="0..1", help="the cap on R2A's share in the blend (default: 1)"
    )
    parser.add_argument("--no-align", action="store_true", help="give the policy images and instructions as they come")


def run(args: argparse.Namespace) -> int:
    from r2a_ros.method.components import Components
    from r2a_ros.method.store.folder import read_manifest
    from r2a_ros.parameters import CorrectionSettings, PolicySettings, parse
    from r2a_ros.policies.conventions import load_conventions
    from r2a_ros.policies.loading import load_policy, read_token
    from r2a_ros.policies.translation import MAX_STEPS, Translator
    from r2a_ros.policies.urls import kind_of, redact
    from r2a_ros.robot.description import load_robot
    from r2a_ros.serving.gr00t_server import Gr00tServer
    from r2a_ros.serving.openpi_server import OpenpiServer
    from r2a_ros.serving.proxy import Proxy
    from r2a_ros.serving.session import SessionSettings

    if not 0 <= args.port <= 65535:
        raise ConfigError("--port must be from 0 to 65535.")
    if args.steps is not None and not 1 <= args.steps <= MAX_STEPS:
        raise ConfigError(f"--steps must be from 1 to {MAX_STEPS}.")
    policy_settings = parse(PolicySettings, {"policy_rate_hz": args.policy_rate, "align": not args.no_align})
    correction_settings = parse(CorrectionSettings, {"max_gate": args.max_gate, "retry": not args.no_retry})
    kind = kind_of(args.policy)
    protocol = args.protocol or ("gr00t" if kind == "gr00t" else "openpi")
    manifest = read_manifest(args.model)
    robot = load_robot(args.robot) if args.robot else manifest.robot
    config = args.client_config or (args.policy_config if kind == protocol else None)
    translator = Translator(robot, load_conventions(protocol, robot, config))
    # A path without geometry is not checked for collisions, so a real arm gets one only on request.
    rectify = robot.has_geometry or robot.name in SIMULATED_ROBOTS if args.rectify is None else args.rectify
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("r2a_ros.serving").setLevel(logging.INFO)

    with contextlib.closing(load_policy(args.policy, robot, args.policy_config)) as policy:
        proxy = Proxy(
            policy,
            Components.load(args.model, robot),
            translator,
            SessionSettings(args.steps, rectify, policy_settings, correction_settings),
            mirrors=kind == protocol and not args.client_config,
            instruction=args.instruction or (manifest.instructions[0] if len(manifest.instructions) == 1 else ""),
            token=read_token("R2A_SERVE_TOKEN"),
        )
        try:
            server = (Gr00tServer if protocol == "gr00t" else OpenpiServer)(proxy, args.host, args.port)
        except OSError as error:
            raise ConfigError(
                f"Cannot listen on {args.host}:{args.port} ({error.strerror}). Change --port or --host."
            ) from error
        print(f"Serving {redact(args.policy)} with R2A at {protocol}://{args.host}:{server.port}", flush=True)
        if not rectify:
            print("Starts are not rectified; --rectify turns that on.", flush=True)
        server.run()
    return 0
