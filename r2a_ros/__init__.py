"""Retrieve to Act: corrects a frozen policy's motion from its own demonstrations."""

import importlib
from typing import TYPE_CHECKING, Any

from r2a_ros.errors import R2AError

if TYPE_CHECKING:
    from r2a_ros.method.alignment.aligner import Aligner
    from r2a_ros.method.corrector import Corrector

__all__ = ["Aligner", "Corrector", "R2AError"]


def __getattr__(name: str) -> Any:
    # These bring in torch and OpenCV, which `r2a --help` must not pay for.
    modules = {"Aligner": "r2a_ros.method.alignment.aligner", "Corrector": "r2a_ros.method.corrector"}
    if name in modules:
        return getattr(importlib.import_module(modules[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
