"""What all policies share: translation, deadlines, reconnection and errors that a user can act on."""

import queue
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from r2a_ros.arrays import Floats
from r2a_ros.errors import PolicyError, R2AError
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.policies.translation import Translator

CONNECT_TIMEOUT_S = 3.0
MAX_ERROR_CHARACTERS = 4000


def open_socket(host: str, port: int) -> socket.socket:
    """A direct, blocking TCP connection, or ConnectionError."""
    try:
        connection = socket.create_connection((host, port), CONNECT_TIMEOUT_S)
    except OSError as error:
        raise ConnectionError(str(error)) from None
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


class ServerError(PolicyError):
    """A server answered with an error. The exchange is complete, so its connection may be used again."""


class Client(ABC):
    """One way of reaching a policy, in the policy's own conventions. It connects when first used.

    It raises TimeoutError after `timeout_s`, and another OSError when the server is absent or goes away.
    """

    @abstractmethod
    def infer(self, observation: Observation, timeout_s: float) -> Any:
        """The policy's chunk, unchecked."""

    def describe(self, timeout_s: float) -> dict[str, Any]:
        """What the server says about itself, in its protocol's form."""
        return {}

    def reset(self) -> None:  # noqa: B027
        """Starts an episode, without waiting for a server."""

    def close(self) -> None:  # noqa: B027
        """Drops the connection."""


class InProcess(Client):
    """Any object with `infer(observation)` and optionally `reset()` and `close()`."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def infer(self, observation: Observation, timeout_s: float) -> Any:
        return self._policy.infer(observation)

    def reset(self) -> None:
        getattr(self._policy, "reset", lambda: None)()

    def close(self) -> None:
        getattr(self._policy, "close", lambda: None)()


class ManagedPolicy(Policy):
    """A client behind the `Policy` interface.

    The client is made and used in one thread of its own, so that a caller gets its PolicyError on time
    whatever the client is stuck in. Only a policy that cannot hang should be run with `threaded` off.
    """

    def __init__(
        self, url: str, make: Callable[[], Client], translator: Translator, token: str, threaded: bool = True
    ) -> None:
        self.translator = translator
        self._url, self._token = url, token
        self._warm = self._closed = False
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="policy", daemon=True) if threaded else None
        if self._thread:
            self._thread.start()
        try:
            self._client: Client = self._run(make, None)
        except Exception as error:
            self._jobs.put(None)
            if isinstance(error, R2AError):
                raise
            raise self._explain(error) from error

    def infer(self, observation: Observation) -> Floats:
        translated = self.translator.observation_to_policy(observation)
        chunk = self._call(lambda timeout_s: self._client.infer(translated, timeout_s))
        self._warm = True
        return self.translator.chunk_from_policy(chunk, observation.state)

    def describe(self) -> dict[str, Any]:
        """An openpi server's metadata or a GR00T server's modality config; empty for other policies."""
        return dict(self._call(self._client.describe))

    def reset(self) -> None:
        self._call(lambda _: self._client.reset())

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self._submit(self._client.close)
            self._jobs.put(None)
            if self._thread:
                self._thread.join(CONNECT_TIMEOUT_S)

    def _call(self, action: Callable[[float], Any]) -> Any:
        if self._closed:
            raise PolicyError(f"The policy {self._url} has been closed. Load it again.")
        remote = not isinstance(self._client, InProcess)
        while True:
            key = "timeout_s" if self._warm else "first_timeout_s"
            timeout_s = getattr(self.translator.conventions, key)
            try:
                return self._run(partial(action, timeout_s), timeout_s)
            except Exception as error:
                if remote and not isinstance(error, ServerError):
                    # A late answer on the old connection must never be taken for the next one.
                    self._submit(self._client.close)
                if isinstance(error, TimeoutError):
                    raise PolicyError(
                        f"The policy {self._url} did not answer within {timeout_s:g} s. "
                        f"Check its health and protocol, or raise `{key}` in the policy config."
                    ) from None
                if not remote:
                    raise self._explain(error) from error
                if not isinstance(error, OSError):
                    raise self._explain(error) from None
                if not self._warm:
                    raise PolicyError(
                        f"Cannot reach the policy {self._url} ({self._text(error)}). "
                        "Start its server, or check the protocol, host and port."
                    ) from None
                # The server may have been restarted. Ask once more, allowing it to warm up again.
                self._warm = False

    def _explain(self, error: Exception) -> PolicyError:
        kind = "" if isinstance(error, R2AError) else f"{type(error).__name__}: "
        return PolicyError(f"The policy {self._url} failed: {kind}{self._text(error)}")

    def _text(self, error: Exception) -> str:
        text = str(error).replace(self._token, "***") if self._token else str(error)
        return text[-MAX_ERROR_CHARACTERS:].strip()

    def _run(self, job: Callable[[], Any], timeout_s: float | None) -> Any:
        future = self._submit(job)
        if not wait([future], timeout_s).done:
            future.cancel()
            raise TimeoutError
        return future.result()

    def _submit(self, job: Callable[[], Any]) -> "Future[Any]":
        future: Future[Any] = Future()
        if self._thread:
            self._jobs.put((future, job))
        else:
            future.set_result(job())
        return future

    def _work(self) -> None:
        for future, job in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except (Exception, SystemExit) as error:
                    future.set_exception(error)
