"""GR00T's messages, in which vectors are split into named groups and everything comes in batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from r2a_ros.arrays import Floats
from r2a_ros.errors import PolicyError
from r2a_ros.policies.policy import Observation
from r2a_ros.policies.requests import check_image, missing_images, read_instruction
from r2a_ros.policies.translation import Translator, numbers
from r2a_ros.policies.wire import Encoding, field

LANGUAGE_KEY = "annotation.human.action.task_description"
MARKERS: dict[Encoding, str] = {"npy": "__ModalityConfig_class__", "msgpack_numpy": "__ModalityConfig__"}
"""What marks a modality config, and so gives away the server's array encoding."""


@dataclass(frozen=True)
class Layout:
    """A modality config joined to a robot: the keys of each modality, with the columns of each group."""

    video: tuple[str, ...]
    state: dict[str, list[int]]
    action: dict[str, list[int]]
    language: str
    state_size: int

    @classmethod
    def read(cls, config: dict[str, Any], translator: Translator) -> "Layout":
        """The layout of a modality config, given without its markers."""
        for name in ("video", "state"):
            if (steps := field(field(config, name), "delta_indices")) != [0]:
                raise PolicyError(f"It wants {name} from the steps {steps}. Use one that takes only step 0.")
        steps = field(field(config, "action"), "delta_indices")
        if steps != list(range(len(steps))):
            raise PolicyError(f"Its actions are for the steps {steps}. Use one that gives steps 0, 1, 2...")
        video, state, action, language = (
            field(field(config, name), "modality_keys") for name in ("video", "state", "action", "language")
        )
        layout = cls(
            tuple(video),
            {key: _columns(key, translator.state, translator) for key in state},
            {key: _columns(key, translator.action, translator) for key in action},
            language[0],
            len(translator.state),
        )
        covered = sorted(column for columns in layout.action.values() for column in columns)
        if covered not in (list(range(len(translator.robot.action))), list(range(len(translator.action)))):
            raise PolicyError(
                f"Its action keys {action} must cover each of {translator.robot.action} once. "
                "Set `groups` in the policy config."
            )
        return layout

    def write_observation(self, observation: Observation, flat: bool) -> dict[str, Any]:
        """A batch of one. GR00T's simulation wrapper takes `flat` keys, such as `video.image`."""
        if missing := [key for key in self.video if key not in observation.images]:
            raise PolicyError(
                f"It wants the images {missing}, not {list(observation.images)}. "
                "Name them under `cameras` in the policy config."
            )
        nested: dict[str, dict[str, Any]] = {
            "video": {key: observation.images[key][None, None] for key in self.video},
            "state": {key: observation.state[None, None, columns] for key, columns in self.state.items()},
        }
        if flat:
            arrays = {f"{name}.{key}": array for name, part in nested.items() for key, array in part.items()}
            return {**arrays, self.language: [observation.instruction]}
        return {**nested, "language": {self.language: [[observation.instruction]]}}

    def read_observations(self, message: Any, max_rows: int) -> tuple[list[Observation], bool]:
        """The observations of a batch, and whether its keys were flat."""
        if len({column for columns in self.state.values() for column in columns}) < self.state_size:
            raise PolicyError(
                f"The state keys {list(self.state)} do not cover the model's state. "
                "Set `groups` in the policy config, or train for a robot with only those columns."
            )
        if not isinstance(message, dict):
            raise PolicyError(f"The observation is a {type(message).__name__}. Send a map of names to values.")
        flat = "state" not in message
        texts = field(message if flat else field(message, "language"), self.language)
        rows = len(texts) if isinstance(texts, list) or (isinstance(texts, np.ndarray) and texts.ndim) else 0
        if not 0 < rows <= max_rows:
            raise PolicyError(f"{self.language} must be a list of 1 to {max_rows} instructions. Send one for each row.")

        prefix = "video." if flat else ""
        video = message if flat else message.get("video")
        sent = (
            {key: value for key, value in video.items() if key[: len(prefix)] == prefix}
            if isinstance(video, dict)
            else {}
        )
        if missing := [prefix + key for key in self.video if prefix + key not in sent]:
            raise missing_images(missing, sent)
        for key in self.video:
            check_image(prefix + key, sent[prefix + key], (rows, "frames", "height", "width", 3))
        groups = {key: field(message, f"state.{key}") if flat else field(message["state"], key) for key in self.state}

        observations = []
        for index, text in enumerate(texts):
            state = np.empty(self.state_size, np.float32)
            for key, columns in self.state.items():
                state[columns] = numbers(f"state.{key}", groups[key][index], 2, [len(columns)])[-1]
            images = {key: sent[prefix + key][index, -1] for key in self.video}
            observations.append(Observation(state, images, read_instruction(text)))
        return observations, flat

    def write_actions(self, chunks: Floats, flat: bool) -> dict[str, Floats]:
        """The groups of `chunks` (B, H, D)."""
        return {f"action.{key}" if flat else key: chunks[..., part] for key, part in self.action.items()}

    def read_action(self, message: Any, flat: bool) -> Floats:
        """The chunk (H, D) in a batch of one."""
        groups = []
        for key, columns in self.action.items():
            group = field(message, f"action.{key}" if flat else key)
            if np.ndim(group) != 3 or len(group) != 1:
                raise PolicyError(f"action.{key} has shape {np.shape(group)}, not (1, steps, {len(columns)}).")
            groups.append(numbers(f"action.{key}", group[0], 2, [len(columns)]))
        if len({len(group) for group in groups}) > 1:
            raise PolicyError(f"The action groups differ in length: {[len(group) for group in groups]}.")
        return np.hstack(groups)[:, np.argsort(np.concatenate(list(self.action.values())))]


def modality_config(translator: Translator, steps: int) -> dict[str, Any]:
    """The modality config, without markers, of a policy that has none of its own."""
    robot, conventions = translator.robot, translator.conventions
    groups = conventions.groups or _arm_groups(translator)

    def keys(columns: Sequence[str]) -> list[str]:
        grouped = {name for names in groups.values() for name in names}
        used = [key for key, names in groups.items() if set(names) & set(columns)]
        return used + [name for name in columns if name not in grouped]

    return {
        name: {"modality_keys": list(modality_keys), "delta_indices": list(range(count))}
        for name, modality_keys, count in (
            ("video", conventions.cameras.values() if conventions.cameras else robot.cameras, 1),
            ("state", keys(translator.state), 1),
            ("action", keys(translator.action), steps),
            ("language", [LANGUAGE_KEY], 1),
        )
    }


def _arm_groups(translator: Translator) -> dict[str, tuple[str, ...]]:
    """The groups under the names that GR00T's own examples use."""
    arms = translator.robot.arms
    groups = {}
    for arm in arms:
        groups[f"{arm.name}_arm" if len(arms) > 1 else "single_arm"] = arm.joints
        groups[f"{arm.name}_gripper" if len(arms) > 1 else "gripper"] = arm.grippers
    return groups | {"base": translator.robot.base}


def _columns(key: str, columns: Sequence[str], translator: Translator) -> list[int]:
    names = (_arm_groups(translator) | translator.conventions.groups).get(key, (key,))
    # Within a group that the config does not spell out, the policy's column order holds.
    if key not in translator.conventions.groups:
        names = tuple(name for name in columns if name in names)
    if found := [columns.index(name) for name in names if name in columns]:
        return found
    raise PolicyError(f"Which columns does its key {key!r} hold? List them under `groups` in the policy config.")
