"""openpi's protocol: msgpack over a WebSocket, with one observation and one chunk a message."""

import contextlib
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus
from websockets.sync.client import ClientConnection, connect

from r2a_ros.errors import PolicyError
from r2a_ros.policies.client import Client, ServerError, open_socket
from r2a_ros.policies.conventions import Conventions
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.requests import check_image, missing_images, read_instruction
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import address
from r2a_ros.policies.wire import MAX_REPLY_BYTES, field, pack, unpack

# websockets prints the Authorization header at debug level. Its failures reach us as exceptions anyway.
QUIET = logging.getLogger("r2a_ros.websockets")
QUIET.setLevel(logging.CRITICAL)


def write_request(observation: Observation, conventions: Conventions) -> dict[str, Any]:
    """The message that asks for a chunk."""
    images = {
        key: np.moveaxis(image, -1, 0) if conventions.channels_first else image
        for key, image in observation.images.items()
    }
    return {
        **({conventions.images_key: images} if conventions.images_key else images),
        conventions.state_key: observation.state,
        "prompt": observation.instruction,
    }


def read_request(request: dict[Any, Any], conventions: Conventions, cameras: Collection[str] = ()) -> Observation:
    """The inverse of `write_request`. A request without a prompt has an empty instruction.

    An image under an unknown name is a spare one only if none of the robot's `cameras` is missing.
    """
    instruction, state = read_instruction(request.get("prompt")), field(request, conventions.state_key)
    loose = {key: value for key, value in request.items() if key != conventions.state_key and _is_picture(value)}
    sent = request.get(conventions.images_key, {}) if conventions.images_key else loose
    if not isinstance(sent, dict):
        raise PolicyError(f"{conventions.images_key!r} is a {type(sent).__name__}. Send a map of names to images.")
    used = list(sent)
    if conventions.cameras is not None:
        used = [key for key in conventions.cameras.values() if key in sent]
        misplaced = loose.keys() if conventions.images_key else ()
        unknown = bool(misplaced) or len(used) < len(sent)
        needed = {*conventions.required_cameras, *(cameras if unknown else ())}
        if missing := [key for camera, key in conventions.cameras.items() if camera in needed and key not in sent]:
            raise missing_images(missing, sent | {f"{key!s:.40} (at the top level)": loose[key] for key in misplaced})
    shape = (3, "height", "width") if conventions.channels_first else ("height", "width", 3)
    for key in used:
        check_image(key, sent[key], shape, "Convert it, or check `channels_first` in the config.")
    images = {key: np.moveaxis(sent[key], 0, -1) if conventions.channels_first else sent[key] for key in used}
    return Observation(state, images, instruction)


def _is_picture(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim >= (2 if value.dtype == np.uint8 else 3)


class OpenpiClient(Client):
    """Talks to openpi's `WebsocketPolicyServer`."""

    def __init__(self, host: str, port: int, token: str, conventions: Conventions) -> None:
        self._host, self._port, self._conventions = host, port, conventions
        self._headers = {"Authorization": f"Api-Key {token}"} if token else {}
        self._connection: ClientConnection | None = None
        self._closing = contextlib.ExitStack()
        self._metadata: dict[str, Any] = {}
        self._after_error = False

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        request = pack(write_request(observation, self._conventions), "openpi")
        after_error, self._after_error = self._after_error, False
        try:
            return field(_exchange(self._connect(timeout_s), request, timeout_s), "actions")
        except ServerError:
            self._after_error = True
            raise
        except ConnectionError:
            if not after_error:
                raise
        # openpi's own server hangs up after an error, while `r2a serve` keeps the connection and its episode.
        self.close()
        return self.infer(observation, timeout_s)

    def describe(self, timeout_s: float) -> dict[str, Any]:
        self._connect(timeout_s)
        return self._metadata

    def reset(self) -> None:
        # The protocol has no reset message. `r2a serve` takes a new connection for a new episode.
        self.close()

    def close(self) -> None:
        self._closing.close()
        self._connection = None

    def _connect(self, timeout_s: float) -> ClientConnection:
        if self._connection is None:
            host = f"[{self._host}]" if ":" in self._host else self._host
            try:
                opening = connect(
                    f"ws://{host}:{self._port}",
                    # With a socket of our own, no proxy or redirect can send images and token elsewhere.
                    sock=open_socket(self._host, self._port),
                    additional_headers=self._headers,
                    compression=None,
                    max_size=MAX_REPLY_BYTES,
                    open_timeout=timeout_s,
                    close_timeout=0.1,
                    # The server cannot answer keep-alives while it computes.
                    ping_interval=None,
                    logger=QUIET,
                )
                self._connection = self._closing.enter_context(opening)
            except InvalidStatus as error:
                raise PolicyError(f"{error}. Check the port and R2A_POLICY_TOKEN.") from None
            except (InvalidMessage, ConnectionClosed) as error:
                raise ConnectionError(str(error)) from None
            try:
                self._metadata = _exchange(self._connection, None, timeout_s)
            except ServerError:
                self.close()
                raise
        return self._connection


def _exchange(connection: ClientConnection, request: bytes | None, timeout_s: float) -> Any:
    try:
        if request:
            connection.send(request)
        reply = connection.recv(timeout_s)
    except ConnectionClosed as error:
        raise ConnectionError(str(error)) from None
    if isinstance(reply, str):
        raise ServerError(reply)
    return unpack(reply, "openpi")[0]


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """A function that makes a client of the server at `url`."""
    return partial(OpenpiClient, *address(url, "openpi"), token, translator.conventions)
