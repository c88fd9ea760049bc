"""Shares one policy and one model among clients, whichever protocol they speak."""

import dataclasses
import hmac
import logging
import threading
import traceback
from typing import Any

from r2a_ros.errors import ConfigError, PolicyError, R2AError
from r2a_ros.method.components import Components
from r2a_ros.policies.client import MAX_ERROR_CHARACTERS, ManagedPolicy
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator
from r2a_ros.serving.session import Reply, Session, SessionSettings

MAX_ROBOTS = 256
"""Beyond this many, the robot that has been silent longest is forgotten."""

_log = logging.getLogger(__name__)


@dataclasses.dataclass
class Proxy:
    """Answers observations in the conventions of `translator`, one at a time, from any thread.

    `mirrors` says that the policy speaks the clients' protocol, so that its self-description is theirs too.
    `instruction` stands in where a client sends none. Clients must present `token`, unless it is empty.
    """

    policy: ManagedPolicy
    components: Components
    translator: Translator
    settings: SessionSettings
    mirrors: bool = False
    instruction: str = ""
    token: str = dataclasses.field(default="", repr=False)

    def __post_init__(self) -> None:
        if missing := [name for name in self.components.robot.state if name not in self.translator.state]:
            raise ConfigError(f"The model needs {missing} from clients. List them under `state` in the config.")
        self.components.warm_up()
        self._sessions: dict[tuple[str, int], Session] = {}
        self._lock = threading.Lock()
        self._reported = ""

    def admits(self, token: object) -> bool:
        """Whether a client that presents `token` may be served."""
        return not self.token or (isinstance(token, str) and hmac.compare_digest(token.encode(), self.token.encode()))

    def describe(self) -> dict[str, Any]:
        """What the policy's server says about itself, if that is of use to the clients."""
        with self._lock:
            return self.policy.describe() if self.mirrors else {}

    def answer(self, client: str, observation: Observation, index: int = 0) -> Reply:
        """A chunk, in the clients' conventions, for the robot at `index` in the client's batch."""
        observation = self.translator.observation_from_policy(observation)
        instruction = observation.instruction or self.instruction
        if not instruction:
            raise PolicyError("The request has no instruction. Send one, or give `r2a serve` --instruction.")
        with self._lock:
            session = self._sessions.pop((client, index), None) or Session(
                f"{client}[{index}]" if index else client,
                self.components,
                self.policy,
                self.settings,
            )
            self._sessions[client, index] = session
            if len(self._sessions) > MAX_ROBOTS:
                del self._sessions[next(iter(self._sessions))]
            reply = session.answer(dataclasses.replace(observation, instruction=instruction))
        self._reported = ""
        return Reply(self.translator.chunk_to_policy(reply.actions, observation.state), reply.status)

    def forget(self, client: str) -> None:
        """Ends the client's episodes."""
        with self._lock:
            self._sessions = {key: session for key, session in self._sessions.items() if key[0] != client}

    def report(self, client: str, error: Exception) -> str:
        """Gives the client a short text for a failed request, and logs it unless the last request failed likewise."""
        text, trace = str(error), ""
        if not isinstance(error, R2AError):
            text = f"The request could not be served ({type(error).__name__}: {text:.200}). Check its form."
            trace = "\n" + "".join(traceback.format_tb(error.__traceback__))
        if len(text) > MAX_ERROR_CHARACTERS:
            text = f"{text[: MAX_ERROR_CHARACTERS // 2]} ... {text[-MAX_ERROR_CHARACTERS // 2 :]}"
        if self._reported != text:
            self._reported = text
            _log.error("%s: %s%s", client, text, trace)
        return f"r2a serve: {text}"
