"""Retrieve to Act: corrects a frozen policy's motion from its own demonstrations."""

import importlib
from typing import TYPE_CHECKING, Any

from r2a_ros.errors import R2AError

if TYPE_CHECKING:
    from r2a_ros.method.aligner import Aligner
    from r2a_ros.method.corrector import Corrector

__all__ = ["Aligner", "Corrector", "R2AError"]


def __getattr__(name: str) -> Any:
    # These bring in torch and OpenCV, which `r2a --help` must not pay for.
    if name in ("Aligner", "Corrector"):
        return getattr(importlib.import_module(f"r2a_ros.method.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
