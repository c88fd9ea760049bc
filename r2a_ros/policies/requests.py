"""Checks what a client sent, whichever protocol it speaks. Errors give names and shapes as they were sent."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from r2a_ros.errors import PolicyError

MAX_INSTRUCTION_LENGTH = 2000
_MAX_LISTED = 10


def read_instruction(prompt: Any) -> str:
    """The text of a prompt, which may be wrapped in a list or an array of one. None is no instruction."""
    if isinstance(prompt, np.ndarray) and prompt.size == 1:
        prompt = prompt.item()
    elif isinstance(prompt, list) and len(prompt) == 1:
        prompt = prompt[0]
    if prompt is None:
        return ""
    if not isinstance(prompt, str | bytes):
        raise PolicyError(f"The instruction must be one string, but is {_form(prompt)}. Send it as text.")
    try:
        text = prompt.decode() if isinstance(prompt, bytes) else prompt
    except UnicodeDecodeError:
        raise PolicyError("The instruction is not UTF-8. Send it as text.") from None
    if len(text) > MAX_INSTRUCTION_LENGTH:
        raise PolicyError(f"The instruction has {len(text):,} characters. Send at most {MAX_INSTRUCTION_LENGTH:,}.")
    return text


def check_image(name: str, image: Any, shape: tuple[int | str, ...], remedy: str = "Convert it.") -> None:
    """Refuses all but a uint8 array of `shape`, in which a word stands for any size."""
    if not (
        isinstance(image, np.ndarray)
        and image.dtype == np.uint8
        and image.size
        and image.ndim == len(shape)
        and all(isinstance(wanted, str) or wanted == size for wanted, size in zip(shape, image.shape, strict=True))
    ):
        wanted_shape = ", ".join(map(str, shape))
        raise PolicyError(f"The image {name!r:.80} is {_form(image)}, not uint8 ({wanted_shape}) in colour. {remedy}")


def missing_images(names: list[str], sent: Mapping[Any, Any]) -> PolicyError:
    """The error for a request that lacks the images `names`, and holds those `sent`."""
    listed = [f"{name!s:.80} as {_form(image)}" for name, image in itertools.islice(sent.items(), _MAX_LISTED)]
    return PolicyError(
        f"There is no image {' or '.join(map(repr, names))}. The request holds {', '.join(listed) or 'none'}. "
        "Send each camera under its expected name, or set `cameras` in the file given as --client-config."
    )


def _form(value: Any) -> str:
    return f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
