"""A client of StableVLA's HTTP server, `vla-scripts/deploy.py`."""

import contextlib
import http.client
from collections.abc import Callable
from functools import partial
from typing import Any

from r2a_ros.errors import PolicyError
from r2a_ros.policies.client import Client, open_socket
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import address
from r2a_ros.policies.wire import MAX_REPLY_BYTES, pack, unpack


class StableVlaClient(Client):
    """Posts each observation to /act, directly: `http.client` knows neither proxies nor redirects."""

    def __init__(self, host: str, port: int, token: str) -> None:
        self._host, self._port = host, port
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        if "full_image" not in observation.images:
            raise PolicyError("It needs a `full_image`. Name one under `cameras` in the policy config.")
        request = {**observation.images, "state": observation.state, "instruction": observation.instruction}
        with contextlib.closing(http.client.HTTPConnection(self._host, self._port)) as connection:
            connection.sock = open_socket(self._host, self._port)
            connection.sock.settimeout(timeout_s)
            connection.request("POST", "/act", pack(request, "json_numpy"), self._headers)
            with connection.getresponse() as response:
                body = response.read(MAX_REPLY_BYTES + 1)
        if len(body) > MAX_REPLY_BYTES:
            raise PolicyError(f"The reply is over {MAX_REPLY_BYTES:,} bytes. Check the port.")
        if response.status != http.HTTPStatus.OK:
            raise PolicyError(f"HTTP {response.status} {response.reason}: {body.decode(errors='replace')}")
        reply = unpack(body, "json_numpy")[0]
        if isinstance(reply, str):
            raise PolicyError(f"It answered {reply!r}. The cause is in the server's own log.")
        return reply


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """A function that makes a client of the server at `url`."""
    return partial(StableVlaClient, *address(url, "stablevla"), token)
