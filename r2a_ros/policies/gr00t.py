"""A client of GR00T's ZeroMQ server. Keys and array encoding come from the server's modality config."""

from collections.abc import Callable
from functools import partial
from typing import Any

import zmq

from r2a_ros.errors import PolicyError
from r2a_ros.policies.client import CONNECT_TIMEOUT_S, Client, ServerError
from r2a_ros.policies.gr00t_messages import MARKERS, Layout
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import address
from r2a_ros.policies.wire import MAX_REPLY_BYTES, Encoding, field, pack, unpack


def endpoint(socket: zmq.Socket, host: str, port: int) -> str:
    """ZeroMQ's name for an address, with `socket` made ready for it."""
    socket.ipv6 = ":" in host
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"


class Gr00tClient(Client):
    """Talks to GR00T's `PolicyServer`, with or without its simulation wrapper."""

    def __init__(self, host: str, port: int, token: str, translator: Translator) -> None:
        self._host, self._port, self._token, self._translator = host, port, token, translator
        self._sockets: tuple[zmq.Socket, zmq.Socket] | None = None
        self._config: dict[str, Any] = {}
        self._encoding: Encoding = "npy"
        self._flat: bool | None = None
        self._reset_due = False

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        layout = Layout.read(self.describe(timeout_s), self._translator)
        if self._reset_due:
            self._ask("reset", {"options": None}, timeout_s)
            self._reset_due = False
        # Nothing tells whether the server wants flat keys, but it ignores spare ones. So the first
        # request carries both forms, and the reply shows which it took.
        message: dict[str, Any] = {}
        for flat in (False, True) if self._flat is None else (self._flat,):
            message |= layout.write_observation(observation, flat)
        reply = self._ask("get_action", {"observation": message, "options": None}, timeout_s)
        if not isinstance(reply, list) or len(reply) != 2:
            raise PolicyError("The reply is not [action, info]. Use the server of GR00T N1.6 or later.")
        self._flat = any(str(key).startswith("action.") for key in reply[0])
        return layout.read_action(reply[0], self._flat)

    def describe(self, timeout_s: float) -> dict[str, Any]:
        if not self._config:
            reply = self._ask("get_modality_config", {}, timeout_s)
            self._encoding = "npy" if MARKERS["npy"] in field(reply, "action") else "msgpack_numpy"
            self._config = {name: field(modality, "as_json") for name, modality in reply.items()}
        return self._config

    def reset(self) -> None:
        self._reset_due = True

    def close(self) -> None:
        if self._sockets:
            self._sockets[0].disable_monitor()
            for socket in self._sockets:
                socket.close(linger=0)
        self._sockets, self._config, self._flat = None, {}, None

    def _ask(self, name: str, data: dict[str, Any], timeout_s: float) -> Any:
        if self._sockets is None:
            socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
            socket.linger, socket.immediate, socket.maxmsgsize = 0, 1, MAX_REPLY_BYTES
            # ZeroMQ hides a lost connection, and would wait out the deadline for a server that has died.
            self._sockets = socket, socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
            socket.connect(endpoint(socket, self._host, self._port))
        socket, losses = self._sockets
        if losses.poll(0) or not socket.poll(int(min(CONNECT_TIMEOUT_S, timeout_s / 2) * 1000), zmq.POLLOUT):
            raise ConnectionError("no ZeroMQ server is connected")
        request = {"endpoint": name, "data": data} | ({"api_token": self._token} if self._token else {})
        try:
            socket.send(pack(request, self._encoding), zmq.DONTWAIT)
        except zmq.Again:
            raise ConnectionError("the connection was lost") from None
        ready = zmq.select([socket, losses], [], [], timeout_s)[0]
        if not ready:
            raise TimeoutError
        if socket not in ready:
            raise ConnectionError(f"the connection was lost, or the reply was over {MAX_REPLY_BYTES:,} bytes")
        reply = unpack(socket.recv(), self._encoding)[0]
        if isinstance(reply, dict) and "error" in reply:
            raise ServerError(str(reply["error"]))
        return reply


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """A function that makes a client of the server at `url`."""
    return partial(Gr00tClient, *address(url, "gr00t"), token, translator)
