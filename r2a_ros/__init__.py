"""Retrieve to Act: corrects a frozen policy's motion from its own demonstrations."""

from typing import TYPE_CHECKING, Any

from r2a_ros.errors import R2AError

if TYPE_CHECKING:
    from r2a_ros.method.corrector import Corrector

__all__ = ["Corrector", "R2AError"]


def __getattr__(name: str) -> Any:
    # Corrector brings in torch, which the bridge and `r2a --help` must not pay for.
    if name == "Corrector":
        from r2a_ros.method.corrector import Corrector

        return Corrector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
