"""Small frozen policies that stand in for a VLA in the simulation, on a CPU."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
import torch

from r2a_ros.arrays import Floats
from r2a_ros.config import Settings, share_path, validate
from r2a_ros.errors import ConfigError, ModelError, PolicyError
from r2a_ros.policies.client import Client, InProcess
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.policies.stand_in_network import StandInNetwork, hash_words, shrink
from r2a_ros.policies.translation import Translator
from r2a_ros.policies.urls import STAND_INS


class StandInManifest(Settings):
    """What the network was trained to read and write."""

    format: Literal[1] = 1
    cameras: tuple[str, ...]
    columns: tuple[str, ...]
    grippers: tuple[str, ...]

    def network(self, kind: str) -> StandInNetwork:
        """An untrained network for these cameras and columns."""
        return StandInNetwork(kind, len(self.cameras), [name in self.grippers for name in self.columns])


class StandInPolicy(Policy):
    """Answers with 50 targets, 20 ms apart. It keeps no memory, and samples alike in every episode."""

    def __init__(self, manifest: StandInManifest, network: StandInNetwork) -> None:
        self._manifest, self._network = manifest, network.eval()
        self._grippers = [manifest.columns.index(name) for name in manifest.grippers]
        self.reset()

    @classmethod
    def load(cls, path: Path, kind: str) -> "StandInPolicy":
        """The policy of this kind that `save` wrote to the folder `path`."""
        try:
            manifest = validate(StandInManifest, json.loads((path / "policy.json").read_bytes()), "policy.json")
            network = manifest.network(kind)
            network.load_state_dict(safetensors.torch.load_file(path / f"{kind}.safetensors"))
        except (OSError, ValueError, RuntimeError, ConfigError, safetensors.SafetensorError) as error:
            raise ModelError(
                f"Cannot load the stand-in policy in {path}. Restore it or run scripts/build_models: {error}"
            ) from error
        return cls(manifest, network)

    def save(self, path: Path) -> None:
        """Writes policy.json and KIND.safetensors into the folder `path`."""
        path.mkdir(parents=True, exist_ok=True)
        weights = {name: tensor.contiguous() for name, tensor in self._network.state_dict().items()}
        partial = path / f"{self._network.kind}.partial"
        partial.write_bytes(safetensors.torch.save(weights))
        partial.replace(partial.with_suffix(".safetensors"))
        (path / "policy.json").write_text(self._manifest.model_dump_json(indent=2) + "\n")

    def reset(self) -> None:
        """Starts the sampling noise afresh, so that methods meet the same policy."""
        self._noise = torch.Generator().manual_seed(0)

    def infer(self, observation: Observation) -> Floats:
        """A chunk (50, 14)."""
        cameras, columns = self._manifest.cameras, self._manifest.columns
        if not set(cameras) <= set(observation.images) or np.shape(observation.state) != (len(columns),):
            raise PolicyError(
                f"The stand-in policy needs the simulated cameras {list(cameras)} and {len(columns)} joints, "
                f"but got {list(observation.images)} and {np.size(observation.state)}. Use your own policy."
            )
        images = shrink([observation.images[name] for name in cameras])
        state = torch.tensor(observation.state, dtype=torch.float32)
        # Waking more threads costs more than this network does.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                words = hash_words(observation.instruction)
                chunk = self._network(images[None], state[None], words[None], self._noise)[0].numpy()
        finally:
            torch.set_num_threads(threads)
        chunk[:, self._grippers] = chunk[:, self._grippers].clip(0, 1)
        return chunk


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """A function that makes the shipped stand-in that `url` names."""
    return lambda: InProcess(StandInPolicy.load(share_path("models", "demo_policy"), STAND_INS[url.lower()]))
