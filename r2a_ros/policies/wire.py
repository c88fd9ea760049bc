"""The four ways in which policy servers put arrays into messages. None of them unpickles here."""

import base64
import io
import itertools
import json
from collections.abc import Sized
from typing import Any, Literal

import msgpack
import numpy as np

from r2a_ros.errors import PolicyError

MAX_REPLY_BYTES = 16_000_000
MAX_REQUEST_BYTES = 256_000_000
MAX_REQUEST_VALUES = 20_000
"""An array counts as one value. Millions of plain ones would take seconds to decode, while other clients wait."""

Encoding = Literal["openpi", "npy", "msgpack_numpy", "json_numpy"]
"""GR00T uses `npy` up to N1.6 and `msgpack_numpy` in N1.7; StableVLA uses `json_numpy`."""


def pack(message: Any, encoding: Encoding) -> bytes:
    """`message`, a tree of plain values and arrays, as bytes."""

    def encode(value: Any) -> Any:
        array = np.asarray(value)
        data, dtype, shape = array.tobytes(), array.dtype.str, array.shape
        if encoding == "openpi":
            return {b"__ndarray__": True, b"data": data, b"dtype": dtype, b"shape": shape}
        if encoding == "msgpack_numpy":
            return {b"nd": True, b"type": dtype, b"kind": b"", b"shape": shape, b"data": data}
        if encoding == "json_numpy":
            return {"__numpy__": base64.b64encode(data).decode(), "dtype": dtype, "shape": shape}
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    if encoding == "json_numpy":
        return json.dumps(message, default=encode).encode()
    return bytes(msgpack.packb(message, default=encode))


def unpack_request(data: bytes | str, encoding: Encoding) -> tuple[dict[Any, Any], Encoding]:
    """As `unpack`, for a client's msgpack request, and quick to refuse whatever is not one."""
    if isinstance(data, str):
        raise PolicyError("The request is a text frame. Send msgpack in a binary one.")
    request, encoding = unpack(data, encoding, MAX_REQUEST_VALUES)
    if not isinstance(request, dict):
        raise PolicyError(f"The request is a {type(request).__name__}. Send a map of names to values.")
    return request, encoding


def unpack(data: bytes, encoding: Encoding, max_values: int | None = None) -> tuple[Any, Encoding]:
    """The message in `data`, and the encoding of its arrays, which is `encoding` if it has none.

    `max_values` bounds the entries of a msgpack message's lists and maps, all together.
    """
    values = 0

    def count(container: Sized) -> Any:
        nonlocal values
        values += len(container)
        if max_values and values > max_values:
            raise ValueError(f"it holds over {max_values:,} values outside arrays")
        return container

    def decode(item: dict[Any, Any]) -> Any:
        nonlocal encoding
        count(item)
        if b"__ndarray__" in item:
            encoding = "openpi"
            return _array(item[b"data"], item[b"dtype"], item[b"shape"])
        if b"__npgeneric__" in item:
            return item[b"data"]
        if b"nd" in item:
            encoding = "msgpack_numpy"
            return _array(item[b"data"], item[b"type"], item.get(b"shape", ()))
        if "__ndarray_class__" in item:
            encoding = "npy"
            return np.lib.format.read_array(io.BytesIO(item["as_npy"]), allow_pickle=False)
        if "__numpy__" in item:
            return _array(base64.b64decode(item["__numpy__"]), item["dtype"], item["shape"])
        return item

    loads: Any = json.loads if encoding == "json_numpy" else msgpack.unpackb
    limits = {"list_hook": count, "max_array_len": max_values, "max_map_len": max_values} if max_values else {}
    try:
        return loads(data, object_hook=decode, **limits), encoding
    except Exception as error:  # A damaged .npy header can raise almost anything.
        # Never the error's repr: msgpack's holds the rest of the message.
        raise PolicyError(
            f"A message could not be decoded ({type(error).__name__}: {error!s:.200}). "
            "Check that both ends speak the same protocol."
        ) from error


def field(message: Any, key: str) -> Any:
    """`message[key]`, or an error that says what the message holds instead."""
    if not isinstance(message, dict) or key not in message:
        found: object = f"a {type(message).__name__}"
        if isinstance(message, dict):
            found = [name[:80] for name in itertools.islice(message, 30)]
        raise PolicyError(f"The message lacks {key!r}; it holds {found!s:.300}. Check the policy config.")
    return message[key]


def _array(data: bytes, dtype: Any, shape: Any) -> Any:
    if not isinstance(dtype, str) or len(dtype) > 16 or np.dtype(dtype).kind not in "biufSU":
        raise ValueError("only arrays of numbers or text are accepted, since others would be unpickled")
    return np.frombuffer(data, dtype).reshape(shape)
