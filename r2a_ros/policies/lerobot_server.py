"""Serves a LeRobot checkpoint over openpi's protocol, from an environment that need not hold the rest of R2A.

Run `python -m r2a_ros.policies.lerobot_server CHECKPOINT`. It listens on loopback, and converts nothing.
"""

import argparse
import contextlib
import socket
import sys
import threading
from functools import partial

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import Server, ServerConnection, serve

from r2a_ros.errors import R2AError
from r2a_ros.policies.client import MAX_ERROR_CHARACTERS
from r2a_ros.policies.conventions import Conventions
from r2a_ros.policies.lerobot import LeRobotPolicy
from r2a_ros.policies.openpi import QUIET, read_request
from r2a_ros.policies.wire import MAX_REQUEST_BYTES, pack, unpack_request


def make_server(policy: LeRobotPolicy, listener: socket.socket) -> Server:
    """A server on `listener`, for which each connection is an episode."""
    return serve(
        partial(_converse, policy, threading.Lock()),
        sock=listener,
        origins=[None],
        compression=None,
        max_size=MAX_REQUEST_BYTES,
        ping_interval=None,
        logger=QUIET,
    )


def _converse(policy: LeRobotPolicy, lock: threading.Lock, connection: ServerConnection) -> None:
    with lock:
        policy.reset()
    with contextlib.suppress(ConnectionClosed):
        connection.send(pack({}, "openpi"))
        for message in connection:
            reply: bytes | str
            try:
                observation = read_request(unpack_request(message, "openpi")[0], Conventions())
                with lock:
                    reply = pack({"actions": policy.infer(observation)}, "openpi")
            except Exception as error:
                reply = f"{type(error).__name__}: {error}"[:MAX_ERROR_CHARACTERS]
            connection.send(reply)


def main() -> None:
    """Serves until interrupted."""
    parser = argparse.ArgumentParser(description="Serve a LeRobot checkpoint over openpi's protocol, on loopback.")
    parser.add_argument("checkpoint", help="the pretrained_model folder, or a Hub id")
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free port (default: %(default)s)")
    parser.add_argument("--device", help="such as cpu or cuda:1 (default: CUDA if present)")
    parser.add_argument(
        "--masked-cameras", nargs="+", default=(), metavar="NAME", help="image inputs that were empty in training too"
    )
    args = parser.parse_args()
    try:
        policy = LeRobotPolicy(args.checkpoint, args.device, args.masked_cameras)
    except R2AError as error:
        sys.exit(str(error))
    try:
        listener = socket.create_server(("127.0.0.1", args.port))
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {args.port} ({error}). Change --port.")
    with make_server(policy, listener) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Serving {args.checkpoint} at openpi://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
