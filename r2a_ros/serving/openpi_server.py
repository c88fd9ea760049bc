"""The proxy as an openpi server. Each connection is one robot."""

import contextlib
import itertools
import socket
import time
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from r2a_ros.errors import PolicyError
from r2a_ros.policies.openpi import QUIET, read_request
from r2a_ros.policies.wire import MAX_REQUEST_BYTES, pack, unpack_request
from r2a_ros.serving.proxy import Proxy


class OpenpiServer:
    """Listens from construction on; `port` is the one that it got."""

    def __init__(self, proxy: Proxy, host: str, port: int) -> None:
        self._proxy = proxy
        self._numbers = itertools.count(1)
        self._connections: set[ServerConnection] = set()
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self.port = listener.getsockname()[1]
        self._server = serve(
            self._handle,
            sock=listener,
            # Browsers send an Origin, and would otherwise let any web page reach a loopback port.
            origins=[None],
            process_request=self._screen,
            compression=None,
            max_size=MAX_REQUEST_BYTES,
            # A simulator can hold a client's interpreter for longer than any keep-alive would wait.
            ping_timeout=None,
            close_timeout=1,
            logger=QUIET,
        )

    def run(self) -> None:
        """Serves until `stop` or an interrupt, then hangs up on every client."""
        try:
            self._server.serve_forever()
        finally:
            self.stop()

    def stop(self) -> None:
        """Makes `run` return, from any thread."""
        for connection in list(self._connections):
            connection.close(CloseCode.GOING_AWAY)
        self._server.shutdown()

    def _screen(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        if not self._proxy.admits(request.headers.get("Authorization", "").removeprefix("Api-Key ")):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "Send R2A_SERVE_TOKEN as the API key.\n")
        return None

    def _handle(self, connection: ServerConnection) -> None:
        client = f"client {next(self._numbers)}"
        self._connections.add(connection)
        try:
            with contextlib.suppress(ConnectionClosed):
                self._converse(client, connection)
        finally:
            self._connections.discard(connection)
            self._proxy.forget(client)

    def _converse(self, client: str, connection: ServerConnection) -> None:
        try:
            metadata = self._proxy.describe()
        except PolicyError as error:
            # The greeting cannot carry an error. The client gets it with its first request.
            metadata = {}
            self._proxy.report(client, error)
        translator = self._proxy.translator
        connection.send(pack(metadata, "openpi"))
        for message in connection:
            started = time.monotonic()
            try:
                request = unpack_request(message, "openpi")[0]
                observation = read_request(request, translator.conventions, translator.robot.cameras)
                reply = self._proxy.answer(client, observation)
            except Exception as error:
                # Upstream hangs up here. A new connection would be a new episode, in the middle of a task.
                connection.send(self._proxy.report(client, error))
                continue
            timing = {"infer_ms": (time.monotonic() - started) * 1000}
            connection.send(pack({"actions": reply.actions, "r2a": reply.status, "server_timing": timing}, "openpi"))
