"""Runs a LeRobot checkpoint in this process, through the checkpoint's own pre- and post-processors."""

import logging
from pathlib import Path
from typing import Any

import torch

from r2a_ros.errors import ConfigError, PolicyError
from r2a_ros.policies.policy import Observation

_IMAGES = "observation.images."


class LeRobotPolicy:
    """A checkpoint folder or Hub id. With no `device` it takes CUDA if there is any."""

    def __init__(self, checkpoint: str, device: str | None) -> None:
        try:
            from lerobot.configs.policies import PreTrainedConfig
            from lerobot.policies.factory import get_policy_class, make_pre_post_processors
        except ImportError as error:
            raise ConfigError(
                f"Cannot import LeRobot ({error}). Run `pip install '.[lerobot]'` in the R2A folder."
            ) from error
        if checkpoint.startswith(("/", ".", "~")) or Path(checkpoint).exists():
            checkpoint = str(Path(checkpoint).expanduser())
            if not Path(checkpoint, "config.json").is_file():
                raise ConfigError(f"{checkpoint} has no config.json. Give the `pretrained_model` folder.")
        config = PreTrainedConfig.from_pretrained(checkpoint)
        if config.n_obs_steps > 1:
            raise ConfigError(
                f"{checkpoint} takes {config.n_obs_steps} consecutive observations. "
                "Use a policy that takes one, such as ACT, SmolVLA or pi0.5."
            )
        config.device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        if hasattr(config, "pretrained_backbone_weights"):
            # The checkpoint overwrites these, so there is no need to download and unpickle them.
            config.pretrained_backbone_weights = None
        self._policy = get_policy_class(config.type).from_pretrained(checkpoint, config=config)
        self._before, self._after = make_pre_post_processors(
            config,
            pretrained_path=checkpoint,
            preprocessor_overrides={"device_processor": {"device": config.device}},
            postprocessor_overrides={"device_processor": {"device": "cpu"}},
        )
        self._config = config
        self._warned = False

    @torch.inference_mode()
    def infer(self, observation: Observation) -> Any:
        """The whole chunk (H, D), in the units of the training data."""
        batch = {
            _IMAGES + key: torch.tensor(image).permute(2, 0, 1)[None].contiguous() / 255
            for key, image in observation.images.items()
        }
        state = torch.tensor(observation.state)[None]
        batch = self._before({**batch, "observation.state": state, "task": observation.instruction})
        self._check_images(batch, list(observation.images))
        return self._after(self._policy.predict_action_chunk(batch))[0].float().numpy()

    def reset(self) -> None:
        for part in (self._policy, self._before, self._after):
            part.reset()

    def _check_images(self, batch: dict[str, Any], given: list[str]) -> None:
        """The VLAs resize images and mask absent ones. ACT does neither, and takes any size in silence."""
        features, rigid = self._config.image_features, self._config.type == "act"
        if missing := [key.removeprefix(_IMAGES) for key in features if key not in batch]:
            text = f"It takes the images {missing}, but got {given}. Set `cameras` in the policy config."
            if rigid or len(missing) == len(features):
                raise PolicyError(text)
            if not self._warned:
                logging.getLogger(__name__).warning("The LeRobot policy runs without some cameras. %s", text)
                self._warned = True
        for key, feature in features.items() if rigid else ():
            if (size := list(batch[key].shape[-2:])) != (trained := list(feature.shape[-2:])):
                raise PolicyError(
                    f"It was trained on {key} of size {trained}, not {size}. "
                    "Set `image_size` and `resize` in the policy config."
                )
