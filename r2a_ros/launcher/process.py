"""How a node is started, told to stop, and says why it ended."""

import signal
from dataclasses import dataclass

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
CONFIGURATION_FAILED = 2
"""The exit status of a node that could not start. The rest of the stack then stops too."""
FINISHED = 3
"""The exit status of a player whose bag has ended, which also stops the stack."""


@dataclass(frozen=True)
class Process:
    """One node to start, and what to add to its environment."""

    name: str
    command: list[str]
    environment: dict[str, str]
