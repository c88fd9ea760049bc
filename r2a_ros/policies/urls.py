"""Reads policy URLs, without loading any client."""

import re
from urllib.parse import urlsplit

from r2a_ros.errors import ConfigError

TOKEN_VARIABLE = "R2A_POLICY_TOKEN"
PORTS = {"openpi": 8000, "gr00t": 5555, "stablevla": 8777}
STAND_INS = {"demo": "absolute", "demo:relative": "relative", "demo:flow": "flow"}
"""The kind of each stand-in policy, by its URL."""
FORMS = (
    *STAND_INS,
    *(f"{kind}://HOST:PORT" for kind in PORTS),
    "lerobot:PATH_OR_HUB_ID",
    "python:MODULE:FACTORY",
)


def redact(url: str) -> str:
    """`url` without anything that could be a token, fit for logs and recordings."""
    return re.sub(r"(?s)(?<=://).*@|[?#].*", "", url) if "://" in url else url


def kind_of(url: str) -> str:
    """The kind of policy at `url`, such as `demo` or `openpi`."""
    kind, _, rest = url.strip().partition(":")
    others = {form.partition(":")[0] for form in FORMS if form not in STAND_INS}
    if url.strip().lower() not in STAND_INS and not (rest and kind.lower() in others):
        raise ConfigError(f"{redact(url)!r} is not a policy URL. Use one of: {', '.join(FORMS)}.")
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
            return parts.hostname, parts.port or PORTS[kind]
    except ValueError:
        pass
    raise ConfigError(f"{url!r} is not an address. Write it as {kind}://HOST:{PORTS[kind]}.")
