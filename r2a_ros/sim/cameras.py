"""Renders the scene's cameras without a display."""

import os

import cv2
import mujoco
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import ConfigError

CAMERAS = ("cam_high", "cam_low")
WIDTH, HEIGHT = 640, 480


class Cameras:
    """An off-screen OpenGL context: EGL, unless the user has chosen OSMesa through MUJOCO_GL."""

    def __init__(self, model: mujoco.MjModel) -> None:
        try:
            if os.environ.get("MUJOCO_GL") == "osmesa":
                from mujoco.osmesa import GLContext
            else:
                from mujoco.egl import GLContext
            self._gl = GLContext(WIDTH, HEIGHT)
            self._gl.make_current()
        except Exception as error:  # PyOpenGL reports a missing library in many ways.
            raise ConfigError(
                f"The simulation cannot render without EGL ({error}). "
                "Run: sudo apt install libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri"
            ) from error
        self._model, self._data = model, mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, maxgeom=2 * model.ngeom)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, positions: Floats) -> dict[str, Image]:
        """What each camera sees with the model's joints at `positions`."""
        self._data.qpos = positions
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(self._model, self._data)
        return {name: self._draw(name) for name in CAMERAS}

    def _draw(self, name: str) -> Image:
        camera = mujoco.MjvCamera()
        camera.type, camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, self._model.camera(name).id
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, self._data, mujoco.MjvOption(), None, camera, everything, self._scene)
        self._gl.make_current()
        viewport = mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        mujoco.mjr_render(viewport, self._scene, self._context)
        upside_down = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        mujoco.mjr_readPixels(upside_down, None, viewport, self._context)
        return cv2.flip(upside_down, 0)

    def close(self) -> None:
        """Frees the context."""
        self._gl.make_current()
        self._context.free()
        self._gl.free()
