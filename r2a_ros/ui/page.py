"""Puts data into one of the report's self-contained pages."""

import json
from importlib import resources
from typing import Any


def page(template: str, data: Any) -> str:
    """The template beside this module, in the shared frame. Its script reads `data`, and shows text as text."""
    folder = resources.files("r2a_ros.ui")
    frame, body = ((folder / name).read_text(encoding="utf-8") for name in ("frame.html", template))
    # With no "<" left, nothing in the data can end its script element.
    content = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return frame.replace("{{body}}", body).replace("{{data}}", content)
