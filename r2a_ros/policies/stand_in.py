"""A small frozen policy that stands in for a VLA in the simulation, on a CPU."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
import torch

from r2a_ros.arrays import Floats
from r2a_ros.config import Settings, validate
from r2a_ros.errors import ConfigError, ModelError, PolicyError
from r2a_ros.policies.policy import Observation, Policy
from r2a_ros.policies.stand_in_network import StandInNetwork, hash_words, shrink


class StandInManifest(Settings):
    """What the network was trained to read and write."""

    format: Literal[1] = 1
    cameras: tuple[str, ...]
    columns: tuple[str, ...]
    grippers: tuple[str, ...]


class StandInPolicy(Policy):
    """Answers with 50 absolute targets, 20 ms apart. It keeps no memory between observations."""

    def __init__(self, manifest: StandInManifest, network: StandInNetwork) -> None:
        self._manifest, self._network = manifest, network.eval()
        self._grippers = [manifest.columns.index(name) for name in manifest.grippers]

    @classmethod
    def load(cls, path: Path) -> "StandInPolicy":
        """The policy that `save` wrote to the folder `path`."""
        try:
            manifest = validate(StandInManifest, json.loads((path / "policy.json").read_bytes()), "policy.json")
            network = StandInNetwork(len(manifest.cameras), len(manifest.columns))
            network.load_state_dict(safetensors.torch.load_file(path / "policy.safetensors"))
        except (OSError, ValueError, RuntimeError, ConfigError, safetensors.SafetensorError) as error:
            raise ModelError(
                f"Cannot load the stand-in policy in {path}. Restore it or run scripts/build_models: {error}"
            ) from error
        return cls(manifest, network)

    def save(self, path: Path) -> None:
        """Writes policy.json and policy.safetensors into the folder `path`."""
        path.mkdir(parents=True, exist_ok=True)
        weights = {name: tensor.contiguous() for name, tensor in self._network.state_dict().items()}
        (path / "policy.partial").write_bytes(safetensors.torch.save(weights))
        (path / "policy.partial").replace(path / "policy.safetensors")
        (path / "policy.json").write_text(self._manifest.model_dump_json(indent=2) + "\n")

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
                chunk = self._network(images[None], state[None], hash_words(observation.instruction)[None])[0].numpy()
        finally:
            torch.set_num_threads(threads)
        chunk[:, self._grippers] = chunk[:, self._grippers].clip(0, 1)
        return chunk
