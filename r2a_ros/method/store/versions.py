"""Keeps a model folder's earlier versions, so that a recording can be replayed with the model that made it.

A tensor file is cut into blocks, one for each tensor and each demonstration, which are named by their digests
(content-addressed storage). An earlier version is a JSON record of its manifest and its blocks' names. A block
is stored only when it leaves the current model, so adding demonstrations copies neither networks nor frames.
Joining the blocks gives the file byte for byte, so the model's hash checks it whichever safetensors wrote it.
"""

import contextlib
import hashlib
import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from r2a_ros.errors import ModelError
from r2a_ros.method.store.files import write_atomically

VERSIONS = "versions"
_HEADER_SIZE_BYTES = 8


@dataclass(frozen=True)
class Version:
    """The contents of one model's files. `origins` is empty if none are known."""

    manifest: bytes
    origins: bytes
    tensors: bytes


def keep_version(folder: Path, model_hash: str, version: Version, successor: Version) -> None:
    """Stores what is needed to rebuild `version` once `successor` has taken its place."""
    archive = folder / VERSIONS
    archive.mkdir(exist_ok=True)
    blocks, staying = _blocks(version), dict(_blocks(successor))
    leaving = {name: np.frombuffer(block, np.uint8) for name, block in blocks if name not in staying}
    content = safetensors.numpy.save(leaving)
    write_atomically(archive / f"blocks-{_digest(content)}.safetensors", content)
    record = {
        "manifest": json.loads(version.manifest),
        "origins": version.origins.decode(errors="replace"),
        "blocks": [name for name, _ in blocks],
    }
    write_atomically(_record_file(folder, model_hash), f"{json.dumps(record)}\n".encode())


def keep_unreadable(folder: Path, files: Sequence[Path]) -> None:
    """Copies the files of a model that is damaged or of a later format, and so cannot be cut into blocks."""
    contents = {file.name: file.read_bytes() for file in sorted(files)}
    archive = folder / VERSIONS / f"unreadable-{_digest(b''.join(contents.values()))}"
    archive.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        write_atomically(archive / name, content)


def rebuild_version(folder: Path, model_hash: str, current: Version) -> Version:
    """An earlier version, from the blocks that are stored and those of the `current` one. Raises ModelError."""
    file = _record_file(folder, model_hash)
    if not model_hash.isalnum() or not file.is_file():
        raise ModelError(f"{folder} holds another model, and {folder / VERSIONS} does not have this one.")
    try:
        record = json.loads(file.read_bytes())
        blocks = dict(_blocks(current))
        blocks |= _stored_blocks(folder, set(record["blocks"]) - blocks.keys())
        tensors = b"".join(blocks[name] for name in record["blocks"])
        return Version(json.dumps(record["manifest"]).encode(), record["origins"].encode(), tensors)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"Files in {folder / VERSIONS} are missing or damaged. Restore that folder.") from error


def _stored_blocks(folder: Path, names: set[str]) -> Mapping[str, bytes]:
    blocks: dict[str, bytes] = {}
    for file in (folder / VERSIONS).glob("blocks-*.safetensors"):
        # A damaged file costs only the versions that need it.
        with contextlib.suppress(safetensors.SafetensorError), safetensors.safe_open(file, "numpy") as stored:
            blocks |= {name: stored.get_tensor(name).tobytes() for name in names.intersection(stored.keys())}
    return blocks


def _blocks(version: Version) -> list[tuple[str, bytes]]:
    """The tensor file's blocks in order, each with its name."""
    content = version.tensors
    data_start = _HEADER_SIZE_BYTES + int.from_bytes(content[:_HEADER_SIZE_BYTES], "little")
    header = json.loads(content[_HEADER_SIZE_BYTES:data_start])
    offsets = {tensor["data_offsets"][0] for name, tensor in header.items() if name != "__metadata__"}
    frames = [entry["frames"] for entry in json.loads(version.manifest)["demonstrations"]]
    codes_start, codes_end = header["frames.codes"]["data_offsets"]
    frame_bytes = (codes_end - codes_start) // sum(frames)
    offsets |= {codes_start + frame_bytes * count for count in itertools.accumulate(frames)}
    cuts = sorted({0, len(content), *(data_start + offset for offset in offsets)})
    return [(_digest(block := content[start:end]), block) for start, end in itertools.pairwise(cuts)]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _record_file(folder: Path, model_hash: str) -> Path:
    return folder / VERSIONS / f"{model_hash}.json"
