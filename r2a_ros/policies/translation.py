"""The one place where observations and chunks change between a robot's conventions and a policy's.

Clients go from the robot's to the policy's and back. `r2a serve` runs the same steps in reverse.
"""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import PIL.Image

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import PolicyError
from r2a_ros.policies.conventions import Conventions, Units, ask
from r2a_ros.policies.policy import Observation
from r2a_ros.robot.action_spaces import action_space
from r2a_ros.robot.description import Robot
from r2a_ros.robot.gripper import GripperCalibration

MAX_STEPS = 2000


class Translator:
    """Converts names, orders, units and action space. `state` and `action` are the policy's columns.

    `grippers` holds a rig's calibration of each gripper column. Without a rig, `robot_gripper` stands in.
    """

    def __init__(
        self, robot: Robot, conventions: Conventions, grippers: Mapping[str, GripperCalibration] | None = None
    ) -> None:
        self.robot, self.conventions = robot, conventions
        self._space = action_space(robot)
        self.state = conventions.state or robot.state
        self.action = (conventions.action or robot.action) + robot.base
        self._state_index = robot.state_index(self.state)
        self._action_index = np.array([(robot.action + robot.base).index(name) for name in self.action])
        self._state_units = _affine(self.state, conventions.state_units)
        self._action_units = _affine(self.action, conventions.action_units)
        state_ranges, action_ranges = _gripper_ranges(robot, conventions, grippers)
        self._state_units = _compose(_affine(self.state, state_ranges), self._state_units)
        self._action_units = _compose(_affine(self.action, action_ranges), self._action_units)
        self._converted_grippers = robot.action_index(action_ranges)

    def observation_to_policy(self, observation: Observation) -> Observation:
        """`observation` as the policy takes it, with images still (height, width, 3)."""
        state = numbers("The state", observation.state, 1, [len(self.robot.state)])
        scale, offset = self._state_units
        images = {
            key: self._swap_colours(self._resize(observation.images[camera]))
            for camera, key in self._cameras(observation.images, by_key=False).items()
        }
        return Observation(state[self._state_index] * scale + offset, images, observation.instruction)

    def observation_from_policy(self, observation: Observation) -> Observation:
        """The inverse of `observation_to_policy`, except that images are not scaled back."""
        scale, offset = self._state_units
        state = (numbers("The state", observation.state, 1, [len(self.state)]) - offset) / scale
        images = {
            camera: self._swap_colours(self._unpad(_pixels(key, observation.images[key])))
            for camera, key in self._cameras(observation.images, by_key=True).items()
        }
        state = self._space.canonical_states(state[np.argsort(self._state_index)])
        return Observation(state, images, observation.instruction)

    def chunk_from_policy(self, chunk: Any, state: Floats) -> Floats:
        """The policy's answer to `state`, checked, as absolute targets in the robot's columns."""
        chunk = numbers("The policy's chunk", chunk, 2, [len(self.robot.action), len(self.action)])
        width = chunk.shape[1]
        scale, offset = self._action_units[:, :width]
        native = ((chunk - offset) / scale)[:, np.argsort(self._action_index[:width])]
        # A wider range than the robot's reaches past its stops, which means no more than closed or open.
        native[:, self._converted_grippers] = native[:, self._converted_grippers].clip(0, 1)
        return self._space.chunk_targets(np.asarray(state), native)

    def chunk_to_policy(self, targets: Floats, state: Floats) -> Floats:
        """The inverse of `chunk_from_policy`."""
        width = targets.shape[1]
        scale, offset = self._action_units[:, :width]
        native = self._space.native_chunk(state, targets)
        return (native[:, self._action_index[:width]] * scale + offset).astype(np.float32)

    def _cameras(self, present: Mapping[str, Any], by_key: bool) -> dict[str, str]:
        """The policy's key for each camera that has an image, in the policy's order."""
        if self.conventions.cameras is None:
            return {name: name for name in present}
        found = {}
        for camera, key in self.conventions.cameras.items():
            if (name := key if by_key else camera) in present:
                found[camera] = key
            elif camera not in self.conventions.optional_cameras:
                raise PolicyError(
                    f"There is no image {name!r}, only {list(present)}. "
                    "Supply it, or change `cameras` in the policy config."
                )
        return found

    def _resize(self, image: Image) -> Image:
        if self.conventions.image_size in (None, image.shape[:2]):
            return image
        height, width = self.conventions.image_size or image.shape[:2]
        size = (width, height)
        if self.conventions.resize == "pad":
            # Rounded as openpi rounds, so that a policy gets the very pixels that its own client would send.
            ratio = max(image.shape[1] / width, image.shape[0] / height)
            size = (int(image.shape[1] / ratio), int(image.shape[0] / ratio))
        canvas = PIL.Image.new("RGB", (width, height))
        resized = PIL.Image.fromarray(image).resize(size, PIL.Image.Resampling.BILINEAR)
        canvas.paste(resized, ((width - size[0]) // 2, (height - size[1]) // 2))
        return np.array(canvas)

    def _unpad(self, image: Image) -> Image:
        """Cuts off the black bars of `_resize`, which a policy that pads likewise gets back exactly."""
        if self.conventions.resize != "pad" or self.conventions.image_size != image.shape[:2]:
            return image
        for axis in (0, 1):
            lit = np.asarray(image.any(axis=(1 - axis, 2)))
            if bar := int(min(lit.argmax(), lit[::-1].argmax())):
                return image.take(range(bar, len(lit) - bar), axis)
        return image

    def _swap_colours(self, image: Image) -> Image:
        return np.ascontiguousarray(image[..., ::-1]) if self.conventions.colours == "bgr" else image


def numbers(name: str, value: Any, dimensions: int, widths: Sequence[int]) -> Floats:
    """`value` as finite float32, either a vector or steps of vectors, of one of the `widths`."""
    if isinstance(value, str | bytes):
        raise PolicyError(f"{name} must be an array of numbers, but is {_brief(value)}.")
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(value).astype(np.float32, casting="same_kind")
    except (TypeError, ValueError, RuntimeError) as error:
        raise PolicyError(f"{name} must be an array of numbers, but is {_brief(value)}.") from error
    if array.ndim != dimensions or array.shape[-1] not in widths or not array.size:
        form = "({},)" if dimensions == 1 else "(steps, {})"
        shapes = " or ".join(form.format(width) for width in dict.fromkeys(widths))
        raise PolicyError(f"{name} has shape {array.shape}, not {shapes}. Check that policy and robot belong together.")
    if len(array) > MAX_STEPS:
        raise PolicyError(f"{name} has {len(array):,} steps. Send at most {MAX_STEPS:,}.")
    if not np.isfinite(array).all():
        raise PolicyError(f"{name} holds NaN or infinity. Check its source and any normalisation statistics.")
    return array


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape}"
    return f"{reprlib.repr(value[:100] if isinstance(value, bytes) else value):.200}"


def _pixels(name: str, image: Any) -> Image:
    if getattr(image, "dtype", None) != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise PolicyError(
            f"The image {name!r} must be uint8 with three channels, but reads as {np.asarray(image).dtype} "
            f"{np.shape(image)}. Convert it, or change `channels_first` in the policy config."
        )
    return np.asarray(image)


def _gripper_ranges(
    robot: Robot, conventions: Conventions, grippers: Mapping[str, GripperCalibration] | None
) -> tuple[dict[str, Units], dict[str, Units]]:
    """The robot's closed and open as the policy counts them: by finger travel in states, by motor angle in actions."""
    policy = conventions.gripper
    if not isinstance(policy, GripperCalibration):
        return {}, {}
    if grippers is None:
        if conventions.robot_gripper is None:
            raise ask(
                "`gripper` gives the policy's range, but there is no rig here to give the robot's.",
                "robot_gripper: interbotix  # or stanford: the calibration that the demonstrations were recorded with",
            )
        grippers = dict.fromkeys(robot.grippers, conventions.robot_gripper)
    states, actions = {}, {}
    for name, own in grippers.items():
        if own != policy:
            fingers = policy.state_from_finger(own.finger_m[0]), policy.state_from_finger(own.finger_m[1])
            motors = policy.action_from_motor(own.motor_rad[0]), policy.action_from_motor(own.motor_rad[1])
            states[name], actions[name] = Units(robot=(0, 1), policy=fingers), Units(robot=(0, 1), policy=motors)
    return states, actions


def _compose(first: Floats, second: Floats) -> Floats:
    """The scale and offset of one conversion followed by another."""
    return np.stack([first[0] * second[0], first[1] * second[0] + second[1]])


def _affine(columns: Sequence[str], units: Mapping[str, Units]) -> Floats:
    """Scale and offset (2, columns) that take the robot's values to the policy's."""
    result = np.array([[1], [0]], np.float32).repeat(len(columns), axis=1)
    for index, name in enumerate(columns):
        if name in units:
            robot, policy = units[name].robot, units[name].policy
            scale = (policy[1] - policy[0]) / (robot[1] - robot[0])
            result[:, index] = scale, policy[0] - scale * robot[0]
    return result
