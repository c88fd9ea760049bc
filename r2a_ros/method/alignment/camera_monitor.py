"""Notices a camera that publishes on time and shows the policy nothing: black, blank, repeating or swapped."""

import zlib
from collections.abc import Iterator, Mapping

import cv2
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import BlindCameraError
from r2a_ros.robot.description import Robot

BLACK = 12
"""In grey levels of 255. A covered sensor stays below this once its noise is averaged out."""
FLAT = 2
"""No sensor's pixels all lie within this many levels, even on a plain surface."""
FEATURELESS = 0.05
"""A fixed camera is blank below this share of the contrast that it had in the demonstrations."""
MOVED_RAD = 0.1
"""A camera that sends the very same picture for poses this far apart is not filming."""
REMEMBERED = 256
MATCHES, CLEARLY = 0.7, 0.3
"""The correlation at which an image shows a reference view, and the lead over its own that makes a swap."""
SMALL = (32, 24)


def _shrink(image: Image) -> Floats:
    stride = max(image.shape[1] // (4 * SMALL[0]), 1)
    return cv2.resize(image[::stride, ::stride].astype(np.float32), SMALL, interpolation=cv2.INTER_AREA)


def _pattern(small: Floats) -> Floats:
    """Each channel less its mean, as one vector."""
    return (small - small.mean((0, 1))).ravel()


def _correlation(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def blind_cameras(images: Mapping[str, Image], references: Mapping[str, Image]) -> Iterator[str]:
    """A sentence for each image that is black, blank or another camera's.

    `references` are what the fixed cameras showed in the demonstrations, at any size; there may be none.
    """
    small = {name: _shrink(image) for name, image in images.items()}
    seen = {name: _pattern(image) for name, image in small.items()}
    usual = {name: _pattern(_shrink(references[name])) for name in images if name in references}
    for name, image in images.items():
        sample = image[::8, ::8].reshape(-1, 3)
        if small[name].max() < BLACK:
            yield f"{name} is black. Check its lens cap, exposure and the lights."
        elif np.abs(sample - sample[0].astype(np.int16)).max() <= FLAT or (
            name in usual and np.linalg.norm(seen[name]) < FEATURELESS * np.linalg.norm(usual[name])
        ):
            yield f"{name} is blank. Check its driver, and that nothing covers it."
        for other in usual.keys() - {name}:
            match = _correlation(seen[name], usual[other])
            own = _correlation(seen[name], usual[name]) if name in usual else -1.0
            if match > max(MATCHES, own + CLEARLY, _correlation(seen[other], usual[other]) + CLEARLY):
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
        since_s, pose = self._first_seen.setdefault(key, (time_s, joints))
        if len(self._first_seen) > REMEMBERED:
            del self._first_seen[next(iter(self._first_seen))]
        return bool(time_s - since_s > self._timeout_s - 1e-3 and np.abs(joints - pose).max() > MOVED_RAD)
