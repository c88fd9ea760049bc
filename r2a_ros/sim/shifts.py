"""The ways in which an episode can differ from the demonstrations, each at strengths 1 to 5.

The seven kinds are those of LIBERO-Plus. Starts and layouts are drawn in simulation.py; this file holds
the shifts that change only what the cameras see.
"""

import cv2
import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from r2a_ros.arrays import Image
from r2a_ros.errors import ConfigError, unknown
from r2a_ros.sim.cameras import CAMERAS

SHIFTS = ("none", "camera", "start", "language", "light", "background", "noise", "layout")
STRENGTHS = (1, 2, 3, 4, 5)

_WORKSPACE_MIDDLE = np.array([0.35, 0.0, 0.0])
_BLUR_PIXELS = 3.5
_SHIFTED_FIELDS = ("cam_pos", "cam_quat", "light_dir", "light_diffuse", "geom_rgba", "geom_matid")


def check_shift(shift: str, strength: int) -> None:
    """Raises ConfigError for a shift or strength that does not exist."""
    if shift not in SHIFTS:
        raise unknown("shift", shift, SHIFTS)
    if strength not in STRENGTHS:
        raise ConfigError(f"A shift's strength is a whole number from 1 to 5, not {strength}.")


class Appearance:
    """Changes a model's cameras, lights and surfaces for an episode, always from their original values."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._headlight = model.vis.headlight
        views = [getattr(model, name) for name in _SHIFTED_FIELDS]
        views += [self._headlight.ambient, self._headlight.diffuse]
        self._originals = [(view, view.copy()) for view in views]
        self._noise = 0
        self._rng = np.random.default_rng(0)

    def reset(self, shift: str, strength: int, rng: np.random.Generator) -> None:
        """Applies `shift` if it is a visual one, and undoes any other."""
        for view, original in self._originals:
            view[:] = original
        self._rng = rng
        self._noise = strength if shift == "noise" else 0
        if shift == "camera":
            for name in CAMERAS:
                self._move_camera(name, strength)
        elif shift == "light":
            self._change_light(strength)
        elif shift == "background":
            self._change_surfaces(strength)

    def degrade(self, image: Image) -> Image:
        """The image as the noise shift leaves it: blurred, fogged and grainy."""
        if not self._noise:
            return image
        fog, size = 0.1 * self._noise, image.shape[1::-1]
        # A blur this wide looks the same from a quarter of the pixels, which is far cheaper.
        small = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        blurred = cv2.resize(cv2.GaussianBlur(small, (0, 0), 0.5 * _BLUR_PIXELS * self._noise), size)
        cv2.setRNGSeed(int(self._rng.integers(2**31)))
        grain = cv2.randn(np.empty(image.shape[:2], np.float32), 200 * fog, 5 * self._noise)
        return cv2.addWeighted(blurred, 1 - fog, cv2.merge([grain] * 3), 1, 0, dtype=cv2.CV_8U)

    def _move_camera(self, name: str, strength: int) -> None:
        """Swings a camera around the workspace by 2 degrees a step, and draws it back by 2% a step."""
        camera = self._model.camera(name)
        swing = Rotation.from_euler("z", self._rng.choice([-2, 2]) * strength, degrees=True)
        offset = swing.apply(camera.pos - _WORKSPACE_MIDDLE)
        camera.pos = _WORKSPACE_MIDDLE + offset * (1 + 0.02 * strength)
        turned = swing * Rotation.from_quat(np.roll(camera.quat, -1))
        camera.quat = np.roll(turned.as_quat(), 1)

    def _change_light(self, strength: int) -> None:
        """Dims every light by 13% a step, tints it, and tilts the lamp."""
        colour = (1 - 0.13 * strength) * (1 + 0.06 * strength * self._rng.uniform(-1, 1, 3))
        lamp = self._model.light("lamp")
        for channels in (lamp.diffuse, self._headlight.ambient, self._headlight.diffuse):
            channels *= colour
        direction = lamp.dir + np.append(0.2 * strength * self._rng.uniform(-1, 1, 2), 0)
        lamp.dir = direction / np.linalg.norm(direction)

    def _change_surfaces(self, strength: int) -> None:
        """Takes the table and floor a fifth of the way a step to a random colour; checked from step 3."""
        for name in ("table", "floor"):
            surface = self._model.geom(name)
            surface.rgba[:3] += strength / 5 * (self._rng.uniform(0.15, 0.9, 3) - surface.rgba[:3])
            if strength >= 3:
                surface.matid = self._model.material("checks").id
