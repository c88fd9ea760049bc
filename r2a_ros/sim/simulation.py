"""A Mobile ALOHA at a table, stepped at the robot's 50 Hz."""

import math

import mujoco
import numpy as np

from r2a_ros.arrays import Floats, Image
from r2a_ros.errors import ConfigError, DataError, unknown
from r2a_ros.method.instructions import normalize
from r2a_ros.robot.description import load_robot
from r2a_ros.sim.cameras import CAMERAS, HEIGHT, WIDTH, Cameras
from r2a_ros.sim.environment import Environment
from r2a_ros.sim.layout import Layout, sample_layout
from r2a_ros.sim.scene import FINGER_CLOSED, FINGER_OPEN, build_model
from r2a_ros.sim.shifts import SHIFTS, STRENGTHS, Appearance, check_shift
from r2a_ros.sim.tasks import TASKS, touching

__all__ = ["CAMERAS", "Simulation"]

_SUCCESS_STEPS = 10
"""A task counts as done once its goal has held for this many steps in a row."""
_REACHED_M, _LIFTED_M = 0.1, 0.06
_START_SCATTER = 0.06
_START_SHIFT = 0.3
"""Radians that each arm starts from its usual pose (norm over its joints), per step of strength."""


class Simulation(Environment):
    """The scene and its physics. States and actions are in the columns of the `mobile_aloha` description.

    The same task, seed, shift and strength always give the same episode.
    """

    tasks, shifts, strengths = tuple(TASKS), SHIFTS, STRENGTHS
    camera_period = 5

    def __init__(self) -> None:
        self.robot = load_robot("mobile_aloha").model_copy(update={"cameras": CAMERAS})
        self.model = build_model(self.robot)
        self.data = mujoco.MjData(self.model)
        self.layout: Layout = {}
        self._appearance = Appearance(self.model)
        self._cameras: Cameras | None = None
        self._substeps = round(1 / self.robot.fps / self.model.opt.timestep)
        self._positions = [self.model.joint(name).qposadr[0] for name in self.robot.state]
        self._grippers = self.robot.state_index(self.robot.grippers)
        self._limits = np.array([self.model.joint(name).range for name in self.robot.state]).T
        self._limits[:, self._grippers] = [[0], [1]]
        mounts = [self.model.body(f"{arm.name}_base").id for arm in self.robot.arms]
        self._on_arm = np.isin(self.model.body_rootid[self.model.geom_bodyid], mounts)
        self._pads = [self.model.geom(f"{arm.name}_finger_left_pad").id for arm in self.robot.arms]
        self._body_positions = self.model.body_pos.copy()
        self.reset(next(iter(TASKS)), 0)

    def reset(self, task: str, seed: int, shift: str = "none", strength: int = 3) -> str:
        """Starts an episode and returns its instruction."""
        if task not in TASKS:
            raise unknown("task", task, TASKS)
        if seed < 0:
            raise ConfigError(f"A seed is a whole number from 0 up, not {seed}.")
        check_shift(shift, strength)
        self._task, self._steps_achieved, self._judging = TASKS[task], 0, True
        self._reached = self._lifted = False
        streams = np.random.SeedSequence([seed, list(TASKS).index(task)]).spawn(3)
        for_layout, for_start, for_appearance = map(np.random.default_rng, streams)

        mujoco.mj_resetData(self.model, self.data)
        self._appearance.reset(shift, strength, for_appearance)
        clutter = strength if shift == "layout" else 0
        self._arrange(sample_layout(for_layout, self._task.item, 0.025 * clutter, clutter))
        self._choose_start(for_start, _START_SHIFT * strength if shift == "start" else 0.0)
        return self._task.rewordings[strength - 1] if shift == "language" else self._task.instruction

    def step(self, action: Floats) -> None:
        """Runs 20 ms with the servos aiming at `action`. Grippers go from 0 closed to 1 open."""
        self.data.ctrl = self._to_joints(action)
        mujoco.mj_step(self.model, self.data, self._substeps)
        self._steps_achieved = self._steps_achieved + 1 if self._task.achieved(self.data) else 0
        if not self._lifted:
            item = self.data.body(self._task.item).xpos
            self._lifted = item[2] > _LIFTED_M
            self._reached = self._reached or any(
                math.dist(item, self.data.geom_xpos[pad]) < _REACHED_M for pad in self._pads
            )

    @property
    def state(self) -> Floats:
        """The measured joints. A gripper that holds something stops at about 0.4."""
        state = self.data.qpos[self._positions]
        state[self._grippers] = (state[self._grippers] - FINGER_CLOSED) / (FINGER_OPEN - FINGER_CLOSED)
        return state

    @property
    def success(self) -> bool:
        """Whether the task's goal has held for the last 0.2 s."""
        return self._judging and self._steps_achieved >= _SUCCESS_STEPS

    @property
    def failure(self) -> str:
        """How far an episode came that has not succeeded."""
        if not self._lifted:
            return "missed grasp" if self._reached else "never reached"
        under_way = any("finger" in body or body == "drawer" for body in touching(self.data, self._task.item))
        return "unfinished" if under_way else "dropped"

    def snapshot(self) -> Floats:
        """This moment of the episode, for `render` to draw later if it is needed."""
        return self.data.qpos.copy()

    def render(self, snapshot: Floats | None = None) -> dict[str, Image]:
        """Both cameras' 640×480 images, now or at a snapshot. Always call it from the same thread."""
        if self._cameras is None:
            self._cameras = Cameras(self.model)
        images = self._cameras.render(self.data.qpos if snapshot is None else snapshot)
        return {name: self._appearance.degrade(image) for name, image in images.items()}

    def judge(self, instruction: str) -> bool:
        """Judges the task that has this wording from now on, and says whether its goal holds already.

        No other instruction can succeed, and neither can a task that needs no doing.
        """
        self._judging = False
        for task in TASKS.values():
            if normalize(instruction) in map(normalize, (task.instruction, *task.rewordings)):
                self._task, self._steps_achieved, self._judging = task, 0, not task.achieved(self.data)
                return not self._judging
        return False

    def projection(self, camera: str) -> Floats:
        """The matrix (3, 4) that takes homogeneous points of the world to a camera's pixels."""
        pose = self.data.camera(camera)
        focal = HEIGHT / 2 / np.tan(np.radians(self.model.camera(camera).fovy[0]) / 2)
        # MuJoCo's cameras look along -z, with y up.
        lens = np.array([[focal, 0, -WIDTH / 2], [0, -focal, -HEIGHT / 2], [0, 0, -1]])
        return lens @ pose.xmat.reshape(3, 3).T @ np.column_stack([np.eye(3), -pose.xpos])

    def set_pose(self, state: Floats) -> None:
        """Puts the arms at `state` at once, at rest."""
        self.data.qpos[self._positions] = self.data.ctrl = self._to_joints(state)
        for name in self.robot.grippers:
            self.data.joint(f"{name}_mirror").qpos = self.data.joint(name).qpos
        self.data.qvel = 0
        mujoco.mj_forward(self.model, self.data)

    def arm_contacts(self) -> list[tuple[str, str]]:
        """The pairs of touching geoms of which at least one belongs to an arm."""
        pairs = self.data.contact.geom[self._on_arm[self.data.contact.geom].any(axis=1)]
        return sorted({(self.model.geom(a).name, self.model.geom(b).name) for a, b in pairs})

    def close(self) -> None:
        """Frees the renderer."""
        if self._cameras is not None:
            self._cameras.close()
            self._cameras = None

    def _to_joints(self, action: Floats) -> Floats:
        if np.shape(action) != (len(self.robot.action),) or not np.isfinite(action).all():
            raise DataError(f"The simulation takes {len(self.robot.action)} finite values, not {action}.")
        joints = np.clip(action, *self._limits)
        joints[self._grippers] = FINGER_CLOSED + joints[self._grippers] * (FINGER_OPEN - FINGER_CLOSED)
        return joints

    def _arrange(self, layout: Layout) -> None:
        self.layout = layout
        self.model.body_pos = self._body_positions
        for name, (x, y, yaw) in layout.items():
            body = self.model.body(name)
            pose = (x, y, max(body.pos[2], 0), np.cos(yaw / 2), 0, 0, np.sin(yaw / 2))
            if body.jntnum[0]:
                self.data.joint(name).qpos = pose
            else:
                body.pos, body.quat = pose[:3], pose[3:]

    def _choose_start(self, rng: np.random.Generator, distance: float) -> None:
        """Puts each arm near its usual start, then `distance` further in a direction that is free."""
        usual = np.empty(len(self.robot.state))
        usual[self._grippers] = rng.uniform(0.8, 1.0, len(self._grippers))
        joints = self.robot.state_index(self.robot.joints).reshape(len(self.robot.arms), -1)
        usual[joints] = [arm.model.start for arm in self.robot.arms if arm.model]
        usual[joints] += np.clip(rng.normal(0, 1, joints.shape), -2, 2) * _START_SCATTER
        while True:
            state = usual.copy()
            direction = rng.normal(0, 1, joints.shape)
            state[joints] += distance * direction / np.linalg.norm(direction, axis=1, keepdims=True)
            self.set_pose(state)
            inside = (state > self._limits[0] + 0.05) & (state < self._limits[1] - 0.05)
            if inside[joints].all() and not self.arm_contacts():
                return
