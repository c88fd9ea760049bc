"""Loads a LeRobot checkpoint, and proves that the network holds what was trained.

LeRobot's loaders cannot be taken at their word. Those of pi0 and pi0.5 print a message and return a random network
on any failure, the others only log missing weights, and a normalizer without statistics passes values through.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import safetensors
import torch

from r2a_ros.errors import ConfigError

_SAMPLES = 256
_OWN_ENVIRONMENT = (
    "Run it in the environment that trained it, with `python -m r2a_ros.policies.lerobot_server CHECKPOINT`, "
    "and connect with openpi://localhost:8000. The steps are under LeRobot in docs/policies.md."
)


def load_checkpoint(checkpoint: str, device: str | None) -> tuple[Any, Any, Any]:
    """The network, preprocessor and postprocessor in a folder or under a Hub id. Raises ConfigError."""
    try:
        from lerobot.configs.policies import PreTrainedConfig
        from lerobot.policies.factory import get_policy_class, make_pre_post_processors
    except ImportError as error:
        raise ConfigError(
            f"Cannot import LeRobot ({error}). Run `pip install '.[lerobot]'` in the R2A folder."
        ) from error
    local = checkpoint.startswith(("/", ".", "~")) or Path(checkpoint).exists()
    checkpoint = str(Path(checkpoint).expanduser()) if local else checkpoint
    _check_config(_find(checkpoint, "config.json", local), checkpoint)
    try:
        config = PreTrainedConfig.from_pretrained(checkpoint)
    except Exception as error:  # The parser's errors have no common class.
        raise _other_version(checkpoint, "config.json", error) from error
    if config.n_obs_steps > 1:
        raise ConfigError(
            f"{checkpoint} takes {config.n_obs_steps} consecutive observations. "
            "Use a policy that takes one, such as ACT, SmolVLA or pi0.5."
        )
    config.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if hasattr(config, "pretrained_backbone_weights"):
        # The checkpoint overwrites these, so there is no need to download and unpickle them.
        config.pretrained_backbone_weights = None

    stored = _stored_fingerprints(_find(checkpoint, "model.safetensors", local))
    network = get_policy_class(config.type).from_pretrained(checkpoint, config=config).eval()
    if untrained := _untrained(network, stored):
        raise ConfigError(
            f"{len(untrained)} of the network's tensors, such as {untrained[0]}, did not load from {checkpoint} and "
            f"are untrained. Copy the checkpoint again. If it is whole, it is for other versions. {_OWN_ENVIRONMENT}"
        )
    try:
        before, after = make_pre_post_processors(
            config,
            pretrained_path=checkpoint,
            preprocessor_overrides={"device_processor": {"device": config.device}},
            postprocessor_overrides={"device_processor": {"device": "cpu"}},
        )
    except (ImportError, KeyError, TypeError, ValueError) as error:
        raise _other_version(checkpoint, "processors", error) from error
    _check_statistics(before, "observation.state", checkpoint)
    _check_statistics(after, "action", checkpoint)
    return network, before, after


def _find(checkpoint: str, name: str, local: bool) -> Path:
    if not local:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(checkpoint, name))
        except Exception as error:  # Which classes these are depends on the Hub client's version.
            raise ConfigError(
                f"{checkpoint} is no folder, and the Hub gives no {name} for it ({error!s:.300}). "
                "Check the path or id, and the connection."
            ) from error
    if not (path := Path(checkpoint, name)).is_file():
        raise ConfigError(f"{checkpoint} has no {name}. Give the whole `pretrained_model` folder.")
    return path


def _check_config(path: Path, checkpoint: str) -> None:
    try:
        adapter = json.loads(path.read_bytes()).get("use_peft")
    except (ValueError, AttributeError) as error:
        raise ConfigError(f"{path} is damaged ({error}). Copy the checkpoint again.") from error
    if adapter or path.with_name("adapter_config.json").is_file():
        raise ConfigError(
            f"{checkpoint} is a PEFT (LoRA) adapter, not a whole network. Merge it into its base model with PEFT's "
            "`merge_and_unload`, and save that with `use_peft` false in a new folder, beside the processor files."
        )


def _other_version(checkpoint: str, part: str, error: Exception) -> ConfigError:
    return ConfigError(
        f"The installed LeRobot cannot read the {part} of {checkpoint} ({type(error).__name__}: {error!s:.300}). "
        f"Another version may have written it; 0.5 and later need Python 3.12. {_OWN_ENVIRONMENT}"
    )


def _fingerprint(tensor: torch.Tensor) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The shape and evenly spaced values, in bfloat16 because some networks round their weights to that."""
    sample = tensor.flatten()[:: tensor.numel() // _SAMPLES + 1]
    return tuple(tensor.shape), tuple(sample.to(torch.bfloat16).tolist())


def _stored_fingerprints(path: Path) -> Counter[Any]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            names = file.keys()
            return Counter(_fingerprint(file.get_tensor(name)) for name in names)
    except safetensors.SafetensorError as error:
        raise ConfigError(
            f"{path} is cut off or damaged ({error}). Copy it again; in a Git clone, run `git lfs pull`."
        ) from error


def _untrained(network: torch.nn.Module, stored: Counter[Any]) -> list[str]:
    """The network's tensors that are not in the file. They are matched by value, since loaders rename them."""
    untied = {(tensor.data_ptr(), tensor.shape): (name, tensor) for name, tensor in network.state_dict().items()}
    left, untrained = stored.copy(), []
    for name, tensor in untied.values():
        fingerprint = _fingerprint(tensor)
        if not left[fingerprint]:
            untrained.append(name)
        elif len(set(fingerprint[1])) == 1:
            # Biases and norms start out constant, so a stored constant vouches for one tensor only.
            left[fingerprint] -= 1
    return untrained


def _check_statistics(pipeline: Any, key: str, checkpoint: str) -> None:
    for step in pipeline.steps:
        if hasattr(step, "norm_map") and key in step.features:
            normalized = step.norm_map.get(step.features[key].type, "IDENTITY") != "IDENTITY"
            if normalized and not any(name.rpartition(".")[0] == key for name in step.state_dict()):
                raise ConfigError(
                    f"{checkpoint} has no normalisation statistics for {key}, so its units would be wrong. "
                    "Give a checkpoint that was fine-tuned on your robot's data, not a base model."
                )
