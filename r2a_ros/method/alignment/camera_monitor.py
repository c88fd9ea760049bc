"""Notices a camera that publishes on time and shows the policy nothing: black, blank, repeating or swapped."""

import zlib
from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import BlindCameraError
from r2a_ros.method.alignment.tuning import ALIGNMENT
from r2a_ros.robot.description import Robot


def _shrink(image: Image) -> Floats:
    stride = max(image.shape[1] // (4 * ALIGNMENT.monitor_size[0]), 1)
    return cv2.resize(
        image[::stride, ::stride].astype(np.float32), ALIGNMENT.monitor_size, interpolation=cv2.INTER_AREA
    )


def _centred(small: Floats) -> Floats:
    """Each channel less its mean, as one vector."""
    return (small - small.mean((0, 1))).ravel()


def _correlation(first: Floats, second: Floats) -> float:
    """The normalized cross-correlation, from -1 to 1, of two centred images."""
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def blind_cameras(images: Mapping[str, Image], references: Mapping[str, Image]) -> Iterator[str]:
    """A sentence for each image that is black, blank or another camera's.

    `references` are what the fixed cameras showed in the demonstrations, at any size; there may be none.
    """
    small = {name: _shrink(image) for name, image in images.items()}
    seen = {name: _centred(image) for name, image in small.items()}
    expected = {name: _centred(_shrink(references[name])) for name in images if name in references}
    for name, image in images.items():
        sample = image[::8, ::8].reshape(-1, 3)
        if small[name].max() < ALIGNMENT.black_level:
            yield f"{name} is black. Check its lens cap, exposure and the lights."
        elif np.abs(sample - sample[0].astype(np.int16)).max() <= ALIGNMENT.flat_range or (
            name in expected
            and np.linalg.norm(seen[name]) < ALIGNMENT.blank_contrast_share * np.linalg.norm(expected[name])
        ):
            yield f"{name} is blank. Check its driver, and that nothing covers it."
        for other in expected.keys() - {name}:
            match = _correlation(seen[name], expected[other])
            own = _correlation(seen[name], expected[name]) if name in expected else -1.0
            if match > max(
                ALIGNMENT.match_correlation,
                own + ALIGNMENT.swap_margin,
                _correlation(seen[other], expected[other]) + ALIGNMENT.swap_margin,
            ):
                yield f"{name} shows what {other} did in the demonstrations. Swap their cables, or their topics."


class CameraMonitor:
    """Follows one episode's images. A camera may take up to `timeout_s` over a new picture."""

    def __init__(self, robot: Robot, references: Mapping[str, Image], timeout_s: float) -> None:
        self._robot, self._references, self._timeout_s = robot, references, timeout_s
        self._first_seen: dict[tuple[str, int], tuple[float, Floats]] = {}

    def check(self, time_s: float, state: Floats, images: Mapping[str, Image]) -> None:
        """Takes one observation. Raises BlindCameraError, which names each camera at fault."""
        problems = list(blind_cameras(images, self._references))
        problems = problems or [
            f"{name} repeats an old picture under new stamps, though the arms have moved. Restart its driver."
            for name, image in images.items()
            if self._repeats(name, image, time_s, state)
        ]
        if problems:
            raise BlindCameraError(" ".join(problems))

    def _repeats(self, camera: str, image: Image, time_s: float, state: Floats) -> bool:
        # A still scene repeats too, so only motion tells. A camera that is named after one arm need not see another.
        arms = [arm for arm in self._robot.arms if arm.name in camera.split("_")] or self._robot.arms
        joints = state[self._robot.state_index(name for arm in arms for name in arm.joints)]
        key = camera, zlib.crc32(np.ascontiguousarray(image[::2]).data)
        since_s, first_joints = self._first_seen.setdefault(key, (time_s, joints))
        if len(self._first_seen) > ALIGNMENT.remembered_images:
            del self._first_seen[next(iter(self._first_seen))]
        return bool(
            time_s - since_s > self._timeout_s - 1e-3 and np.abs(joints - first_joints).max() > ALIGNMENT.moved_rad
        )
