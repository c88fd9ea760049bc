"""Reads policy URLs, without loading any client."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

from r2a_ros.errors import ConfigError

TOKEN_VARIABLE = "R2A_POLICY_TOKEN"
STAND_INS = {"demo": "absolute", "demo:relative": "relative", "demo:flow": "flow"}
"""The kind of each stand-in policy, by its URL."""


class PolicyKind(NamedTuple):
    """How a kind's URLs are written, its server's default port if it has one, and the module of its client.

    That module's `prepare(url, token, translator)` checks the URL, and returns a function that makes the `Client`.
    """

    form: str
    module: str
    port: int = 0


KINDS = {
    "demo": PolicyKind(", ".join(STAND_INS), "r2a_ros.policies.stand_in"),
    "openpi": PolicyKind("openpi://HOST:PORT", "r2a_ros.policies.openpi", 8000),
    "gr00t": PolicyKind("gr00t://HOST:PORT", "r2a_ros.policies.gr00t", 5555),
    "stablevla": PolicyKind("stablevla://HOST:PORT", "r2a_ros.policies.stablevla", 8777),
    "lerobot": PolicyKind("lerobot:PATH_OR_HUB_ID", "r2a_ros.policies.lerobot"),
    "python": PolicyKind("python:MODULE:FACTORY", "r2a_ros.policies.user_object"),
}


def redact(url: str) -> str:
    """`url` without anything that could be a token, fit for logs and recordings."""
    return re.sub(r"(?s)(?<=://).*@|[?#].*", "", url) if "://" in url else url


def kind_of(url: str) -> str:
    """The kind of policy at `url`, such as `demo` or `openpi`."""
    kind, _, rest = url.strip().partition(":")
    if url.strip().lower() not in STAND_INS and not (rest and kind.lower() in KINDS.keys() - {"demo"}):
        forms = ", ".join(each.form for each in KINDS.values())
        raise ConfigError(f"{redact(url)!r} is not a policy URL. Use one of: {forms}.")
    return kind.lower()


def address(url: str, kind: str) -> tuple[str, int]:
    """The host and port of a server's URL, which must hold no token."""
    if redact(url) != url:
        raise ConfigError(
            f"Give the policy as {redact(url)} and put its token in {TOKEN_VARIABLE}, "
            "since a URL shows in process lists and ROS parameters."
        )
    try:
        parts = urlsplit(url)
        if parts.hostname and re.fullmatch(r"[\w.:%-]+", parts.hostname) and parts.path in ("", "/"):
            return parts.hostname, parts.port or KINDS[kind].port
    except ValueError:
        pass
    raise ConfigError(f"{url!r} is not an address. Write it as {kind}://HOST:{KINDS[kind].port}.")
