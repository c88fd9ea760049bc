"""Loopback servers for the three protocols. They encode by hand, sharing no code with the clients."""

import base64
import contextlib
import http.server
import io
import json
import socket
import threading

import msgpack
import numpy as np
import pytest
import yaml
import zmq
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from r2a_ros.policies.loading import load_policy
from r2a_ros.policies.policy import Observation


class Server:
    """Answers with `answer(state)`, by default the state held for five steps, and keeps the requests."""

    def __init__(self):
        self.port, self.requests, self.tokens = 0, [], []
        self.answer = lambda state: np.tile(state, (5, 1))

    @property
    def url(self):
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def start(self):
        self.thread = threading.Thread(target=self.listen(), daemon=True)
        self.thread.start()
        return self


class Openpi(Server):
    scheme = "openpi"

    def listen(self):
        self.connections = []
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port = listener.getsockname()[1]
        self.server = serve(self.handle, sock=listener, max_size=None)
        return self.server.serve_forever

    def stop(self):
        for connection in self.connections:
            connection.close()
        self.server.shutdown()
        self.thread.join()

    def handle(self, connection):
        def decode(item):
            if b"__ndarray__" in item:
                return np.ndarray(item[b"shape"], item[b"dtype"], item[b"data"])
            return item

        self.connections.append(connection)
        self.tokens.append(connection.request.headers.get("Authorization"))
        with contextlib.suppress(ConnectionClosed):
            connection.send(msgpack.packb({"reset_pose": [0, -1.5, 1.5, 0, 0, 0]}))
            for message in connection:
                self.requests.append(request := msgpack.unpackb(message, object_hook=decode))
                try:
                    chunk = self.answer(request.get("state", request.get("observation/state")))
                except RuntimeError as error:
                    connection.send(f"Traceback (most recent call last):\n{error!r}")
                    connection.close(1011)
                else:
                    array = {b"data": chunk.tobytes(), b"dtype": chunk.dtype.str, b"shape": chunk.shape}
                    connection.send(msgpack.packb({"actions": {b"__ndarray__": True, **array}}))


class Gr00t(Server):
    scheme = "gr00t"

    def __init__(self, old=False, flat=False):
        super().__init__()
        self.old, self.flat, self.resets, self.frames = old, flat, 0, [0]
        self.cameras = ["cam_high"]
        self.groups = {"left_arm": 6, "left_gripper": 1, "right_arm": 6, "right_gripper": 1}

    def listen(self):
        self.context, self.stopped = zmq.Context(), threading.Event()
        self.socket = self.context.socket(zmq.REP)
        self.socket.bind(f"tcp://127.0.0.1:{self.port}")
        self.port = int(self.socket.last_endpoint.rpartition(b":")[2])
        return self.run

    def stop(self):
        self.stopped.set()
        self.thread.join()

    def run(self):
        while not self.stopped.is_set():
            if self.socket.poll(10):
                request = msgpack.unpackb(self.socket.recv(), object_hook=self.decode)
                self.tokens.append(request.get("api_token"))
                try:
                    reply = getattr(self, request["endpoint"])(**request["data"])
                except Exception as error:
                    reply = {"error": str(error)}
                self.socket.send(msgpack.packb(reply, default=self.encode))
        self.context.destroy(linger=0)

    def encode(self, array):
        if self.old:
            np.save(file := io.BytesIO(), array)
            return {"__ndarray_class__": True, "as_npy": file.getvalue()}
        data = array.tobytes()
        return {b"nd": True, b"type": array.dtype.str, b"kind": b"", b"shape": array.shape, b"data": data}

    def decode(self, item):
        if self.old and "as_npy" in item:
            return np.load(io.BytesIO(item["as_npy"]))
        if not self.old and b"nd" in item:
            return np.ndarray(item[b"shape"], item[b"type"], item[b"data"])
        return item

    def get_modality_config(self):
        marker = "__ModalityConfig_class__" if self.old else "__ModalityConfig__"
        return {
            name: {marker: True, "as_json": {"modality_keys": list(keys), "delta_indices": steps}}
            for name, keys, steps in (
                ("video", self.cameras, self.frames),
                ("state", self.groups, [0]),
                ("action", self.groups, [0, 1, 2, 3, 4]),
                ("language", ["task"], [0]),
            )
        }

    def reset(self, options):
        self.resets += 1
        return {}

    def get_action(self, observation, options):
        self.requests.append(observation)
        groups = [observation[f"state.{key}"] if self.flat else observation["state"][key] for key in self.groups]
        assert all(group.dtype == np.float32 and group.shape[:2] == (1, 1) for group in groups)
        chunk = self.answer(np.concatenate(groups, axis=2)[0, 0])[None]
        parts = np.split(chunk, np.cumsum(list(self.groups.values()))[:-1], axis=-1)
        return [{"action." * self.flat + key: part for key, part in zip(self.groups, parts, strict=True)}, {}]


class StableVla(Server):
    scheme = "stablevla"

    def listen(self):
        owner = self

        def decode(item):
            if "__numpy__" in item:
                return np.ndarray(item["shape"], item["dtype"], base64.b64decode(item["__numpy__"]))
            return item

        def encode(array):
            data = base64.b64encode(array.tobytes()).decode()
            return {"__numpy__": data, "dtype": array.dtype.str, "shape": array.shape}

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])), object_hook=decode)
                owner.requests.append(request)
                owner.tokens.append(self.headers["Authorization"])
                try:
                    reply = owner.answer(request["state"])
                    status, body = (
                        200,
                        json.dumps(reply if isinstance(reply, str) else list(reply), default=encode),
                    )
                except RuntimeError as error:
                    status, body = 500, str(error)
                with contextlib.suppress(OSError):
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self.server.server_port
        return lambda: self.server.serve_forever(0.01)

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


SERVERS = {
    "openpi": Openpi,
    "gr00t": Gr00t,
    "gr00t_npy": lambda: Gr00t(old=True),
    "gr00t_flat": lambda: Gr00t(flat=True),
    "stablevla": StableVla,
}


@pytest.fixture(params=SERVERS)
def server(request):
    server = SERVERS[request.param]().start()
    yield server
    server.stop()


@pytest.fixture
def load(robot, tmp_path):
    """Loads a policy with the given conventions, and closes it after the test."""
    with contextlib.ExitStack() as stack:

        def load(url, robot=robot, **conventions):
            (path := tmp_path / "policy.yaml").write_text(yaml.safe_dump(conventions, sort_keys=False))
            return stack.enter_context(contextlib.closing(load_policy(url, robot, path)))

        yield load


@pytest.fixture
def observation(robot):
    random = np.random.default_rng(0)
    images = {name: random.integers(1, 256, (48, 64, 3), np.uint8) for name in robot.cameras}
    return Observation(np.arange(14, dtype=np.float32) / 10, images, "pick up the banana")
