"""The proxy as a GR00T server. Each socket is one client, and each place in its batches one robot."""

import threading
from typing import Any

import numpy as np
import zmq

from r2a_ros.errors import PolicyError
from r2a_ros.policies.gr00t import endpoint
from r2a_ros.policies.gr00t_messages import MARKERS, Layout, modality_config
from r2a_ros.policies.wire import MAX_REQUEST_BYTES, field, pack, unpack_request
from r2a_ros.serving.proxy import MAX_ROBOTS, Proxy

DEFAULT_STEPS = 16


class Gr00tServer:
    """Listens from construction on; `port` is the one that it got. Replies mirror each request's form."""

    def __init__(self, proxy: Proxy, host: str, port: int) -> None:
        self._proxy = proxy
        self._stopped = threading.Event()
        # Unlike upstream's REP socket, a ROUTER tells which client is asking.
        self._socket: zmq.Socket = zmq.Context.instance().socket(zmq.ROUTER)
        self._socket.setsockopt(zmq.LINGER, 0)
        self._socket.setsockopt(zmq.MAXMSGSIZE, MAX_REQUEST_BYTES)
        try:
            self._socket.bind(endpoint(self._socket, host, port))
        except zmq.ZMQError as error:
            self._socket.close()
            raise OSError(error.errno, error.strerror) from None
        self.port = int(self._socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])

    def run(self) -> None:
        """Serves until `stop` or an interrupt."""
        with self._socket:
            while not self._stopped.is_set():
                if self._socket.poll(100):
                    *route, message = self._socket.recv_multipart()
                    self._socket.send_multipart([*route, self._reply(f"client {route[0].hex()}", message)])

    def stop(self) -> None:
        """Makes `run` return, from any thread."""
        self._stopped.set()

    def _reply(self, client: str, message: bytes) -> bytes:
        try:
            request, encoding = unpack_request(message, "msgpack_numpy")
            if not self._proxy.admits(request.get("api_token")):
                return pack({"error": "Unauthorized: Invalid API token"}, encoding)
            return pack(self._dispatch(client, request), encoding)
        except Exception as error:
            return pack({"error": self._proxy.report(client, error)}, "msgpack_numpy")

    def _dispatch(self, client: str, request: dict[str, Any]) -> Any:
        name = request.get("endpoint", "get_action")
        if name == "get_action":
            return self._act(client, field(field(request, "data"), "observation"))
        if name == "get_modality_config":
            # This request has no array to show the client's version, so it gets both versions' markers.
            markers = dict.fromkeys(MARKERS.values(), True)
            return {key: {**markers, "as_json": modality} for key, modality in self._config().items()}
        if name == "reset":
            self._proxy.forget(client)
            return {}
        if name == "ping":
            return {"status": "ok", "message": "r2a serve is running"}
        name = name[:80] if isinstance(name, str) else type(name).__name__
        raise PolicyError(f"There is no endpoint {name!r}. Use get_action, get_modality_config, reset or ping.")

    def _config(self) -> dict[str, Any]:
        steps = self._proxy.settings.steps or DEFAULT_STEPS
        return self._proxy.describe() or modality_config(self._proxy.translator, steps)

    def _act(self, client: str, message: Any) -> list[dict[str, Any]]:
        """The actions, and under `r2a` in the info each robot's status."""
        config, translator = self._config(), self._proxy.translator
        layout = Layout.read(config, translator)
        observations, flat = layout.read_observations(message, MAX_ROBOTS)
        steps = len(config["action"]["delta_indices"])
        # A policy that gives no base columns leaves the base still.
        chunks = np.zeros((len(observations), steps, len(translator.action)), np.float32)
        replies = [self._proxy.answer(client, observation, index) for index, observation in enumerate(observations)]
        for index, chunk in enumerate(reply.actions for reply in replies):
            if len(chunk) < steps:
                raise PolicyError(f"The policy gives {len(chunk)} steps, not {steps}. Set --steps {len(chunk)}.")
            chunks[index, :, : chunk.shape[1]] = chunk[:steps]
        return [layout.write_actions(chunks, flat), {"r2a": [reply.status for reply in replies]}]
