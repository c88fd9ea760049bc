"""Runs a LeRobot checkpoint in this process, through the checkpoint's own pre- and post-processors."""

from collections.abc import Callable, Collection
from typing import Any

import torch

from r2a_ros.errors import PolicyError
from r2a_ros.policies.client import Client, InProcess
from r2a_ros.policies.lerobot_checkpoint import load_checkpoint
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.translation import Translator

_IMAGES = "observation.images."
_PLACEHOLDER = "empty_camera_"
"""LeRobot's name for the inputs that it adds to a VLA and never fills."""


class LeRobotPolicy:
    """A checkpoint folder or Hub id. With no `device` it takes CUDA if there is any.

    `masked_cameras` are image inputs that a VLA inherited from its base model, and was fine-tuned without.
    """

    def __init__(self, checkpoint: str, device: str | None, masked_cameras: Collection[str] = ()) -> None:
        self._policy, self._before, self._after = load_checkpoint(checkpoint, device)
        self._masked_cameras = masked_cameras

    @torch.inference_mode()
    def infer(self, observation: Observation) -> Any:
        """The whole chunk (H, D), in the units of the training data."""
        batch = {
            _IMAGES + key: torch.tensor(image).permute(2, 0, 1)[None].contiguous() / 255
            for key, image in observation.images.items()
        }
        state = torch.tensor(observation.state, dtype=torch.float32)[None]
        batch = self._before({**batch, "observation.state": state, "task": observation.instruction})
        self._check_images(batch, list(observation.images))
        return self._after(self._policy.predict_action_chunk(batch))[0].float().numpy()

    def reset(self) -> None:
        for part in (self._policy, self._before, self._after):
            part.reset()

    def _check_images(self, batch: dict[str, Any], given: list[str]) -> None:
        """The VLAs resize images and mask absent ones in silence. ACT does neither, and takes any size in silence."""
        features, rigid = self._policy.config.image_features, self._policy.config.type == "act"
        absent = [key.removeprefix(_IMAGES) for key in features if key not in batch]
        missing = [name for name in absent if not name.startswith(_PLACEHOLDER)]
        text = f"It takes the images {missing}, but got {given}. Set `cameras` in the policy config."
        if absent and (rigid or len(absent) == len(features)):
            raise PolicyError(text)
        if not set(missing) <= set(self._masked_cameras):
            raise PolicyError(
                f"{text} If it was fine-tuned without them, say so there instead (or with --masked-cameras, for "
                f"its own server):\n    masked_cameras: [{', '.join(missing)}]"
            )
        for key, feature in features.items() if rigid else ():
            if (size := list(batch[key].shape[-2:])) != (trained := list(feature.shape[-2:])):
                raise PolicyError(
                    f"It was trained on {key} of size {trained}, not {size}. "
                    "Set `image_size` and `resize` in the policy config."
                )


def prepare(url: str, token: str, translator: Translator) -> Callable[[], Client]:
    """A function that makes the policy of the checkpoint in `url`."""
    conventions = translator.conventions
    return lambda: InProcess(LeRobotPolicy(url.partition(":")[2], conventions.device, conventions.masked_cameras))
