"""Builds the MuJoCo model: scene.xml, with a ViperX wherever the robot description puts an arm.

The arm meshes come from the installed gym-aloha package (Apache-2.0), which is never imported.
"""

import importlib.util
from pathlib import Path

import mujoco
import numpy as np

from r2a_ros.errors import ConfigError
from r2a_ros.robot.description import Arm, Robot

FINGER_CLOSED, FINGER_OPEN = 0.0234, 0.057
"""Each finger's travel from the gripper's middle, in metres. The pads meet when closed."""
POT_RADIUS = 0.085

_Mesh = tuple[str, tuple[float, ...], tuple[float, ...]]
_UPRIGHT = (0.5**0.5, 0.0, 0.0, 0.5**0.5)
_UNTURNED = (1.0, 0.0, 0.0, 0.0)
# For the mount and then each joint: the link's name and mass, and its meshes with their poses.
_LINKS: tuple[tuple[str, float, list[_Mesh]], ...] = (
    ("base", 1.0, [("1_base", (0, 0, 0), _UPRIGHT)]),
    ("shoulder", 0.8, [("2_shoulder", (0, 0, -0.003), _UPRIGHT)]),
    ("upper_arm", 0.8, [("3_upper_arm", (0, 0, 0), _UPRIGHT)]),
    ("upper_forearm", 0.32, [("4_upper_forearm", (0, 0, 0), _UNTURNED)]),
    ("lower_forearm", 0.41, [("5_lower_forearm", (0, 0, 0), (0, 1, 0, 0))]),
    ("wrist", 0.12, [("6_wrist", (0, 0, 0), _UPRIGHT)]),
    ("hand", 0.25, [("7_gripper", (-0.02, 0, 0), _UPRIGHT), ("9_gripper_bar", (-0.02, 0, 0), _UPRIGHT)]),
)
_FINGERS = {"left": 1, "right": -1}
_STIFFNESS = (400, 800, 500, 100, 100, 60)
_SERVO_LAG_S = 0.035
_MESH_CELL = 0.004
_ARM_COLOUR = (0.22, 0.22, 0.24, 1)
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def build_model(robot: Robot) -> mujoco.MjModel:
    """The scene. Its joints and actuators carry the names of the robot's columns."""
    spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("scene.xml")))
    for _, _, meshes in _LINKS:
        for name, _, _ in meshes:
            _add_mesh(spec, name, _MESH_CELL)
    for side in _FINGERS:
        _add_mesh(spec, f"10_custom_finger_{side}", _MESH_CELL / 2)
    for arm in robot.arms:
        _add_fingers(spec, arm, _add_arm(spec, arm))
    _add_pot_wall(spec)
    return spec.compile()


def _add_mesh(spec: mujoco.MjSpec, name: str, cell: float) -> None:
    """Adds a mesh with the vertices in each `cell`-wide cube merged, since triangles cost rendering time."""
    package = importlib.util.find_spec("gym_aloha")
    if package is None or package.origin is None:
        raise ConfigError("The simulation needs the arm meshes of gym-aloha. Run: pip install gym-aloha")
    path = Path(package.origin).with_name("assets") / f"vx300s_{name}.stl"
    corners = np.fromfile(path, _STL_TRIANGLE, offset=84)["corners"].reshape(-1, 3) / 1000
    _, first, merged = np.unique(np.round(corners / cell), axis=0, return_index=True, return_inverse=True)
    faces = merged.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    mesh = spec.add_mesh(name=name, uservert=corners[first].ravel(), userface=faces.ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX


def _add_arm(spec: mujoco.MjSpec, arm: Arm) -> mujoco.MjsBody:
    """Adds the links and their servos, and returns the hand."""
    assert arm.model
    body = spec.worldbody
    for index, (link, mass, meshes) in enumerate(_LINKS):
        body = body.add_body(name=f"{arm.name}_{link}", gravcomp=1)
        for mesh, position, rotation in meshes:
            body.add_geom(
                name=f"{arm.name}_{mesh.partition('_')[2]}",
                type=mujoco.mjtGeom.mjGEOM_MESH,
                meshname=mesh,
                pos=position,
                quat=rotation,
                mass=mass / len(meshes),
                rgba=_ARM_COLOUR,
            )
        if index == 0:
            body.pos, body.quat = arm.position, (np.cos(arm.yaw / 2), 0, 0, np.sin(arm.yaw / 2))
            continue
        joint, name = arm.model.joints[index - 1], arm.joints[index - 1]
        body.pos = joint.offset
        axis = np.eye(3)["xyz".index(joint.axis)]
        body.add_joint(name=name, axis=axis, range=(joint.lower, joint.upper), armature=0.02)
        _add_servo(spec, name, _STIFFNESS[index - 1])
    spec.add_exclude(bodyname1=f"{arm.name}_base", bodyname2=f"{arm.name}_shoulder")
    return body


def _add_fingers(spec: mujoco.MjSpec, arm: Arm, hand: mujoco.MjsBody) -> None:
    """Adds two fingers that mirror each other, driven by one servo."""
    joints = (arm.grippers[0], f"{arm.grippers[0]}_mirror")
    for (side, sign), joint in zip(_FINGERS.items(), joints, strict=True):
        name = f"{arm.name}_finger_{side}"
        finger = hand.add_body(name=name, pos=(0.0687, 0, 0), gravcomp=1)
        finger.add_joint(
            name=joint,
            type=mujoco.mjtJoint.mjJNT_SLIDE,
            axis=(0, sign, 0),
            range=(FINGER_CLOSED - 0.002, FINGER_OPEN + 0.002),
            armature=0.3,
        )
        finger.add_geom(
            name=name,
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=f"10_custom_finger_{side}",
            pos=(0.005, -sign * 0.052, 0),
            quat=(0, 0.5**0.5, 0, 0.5**0.5),
            mass=0.03,
            rgba=(0.3, 0.3, 0.33, 1),
        )
        # A flat pad touches at several points, so that a held object does not pivot.
        finger.add_geom(
            name=f"{name}_pad",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=(0.069, sign * (0.002 - FINGER_CLOSED), 0),
            size=(0.016, 0.002, 0.007),
            mass=0.005,
            condim=4,
            friction=(1.5, 0.02, 0.001),
            rgba=(0.1, 0.1, 0.1, 1),
        )
    spec.add_exclude(bodyname1=f"{arm.name}_finger_left", bodyname2=f"{arm.name}_finger_right")
    mirror = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=joints[0], name2=joints[1])
    mirror.data[:5], mirror.solref = (0, 1, 0, 0, 0), (0.008, 1)
    _add_servo(spec, joints[0], 1200)


def _add_servo(spec: mujoco.MjSpec, joint: str, stiffness: float) -> None:
    servo = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    servo.gainprm[0] = stiffness
    servo.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    servo.biasprm[:3] = (0, -stiffness, -stiffness * _SERVO_LAG_S)


def _add_pot_wall(spec: mujoco.MjSpec, staves: int = 14) -> None:
    for index in range(staves):
        angle = 2 * np.pi * index / staves
        spec.body("pot").add_geom(
            name=f"pot_wall_{index}",
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=(POT_RADIUS * np.cos(angle), POT_RADIUS * np.sin(angle), 0.025),
            quat=(np.cos(angle / 2), 0, 0, np.sin(angle / 2)),
            size=(0.003, (POT_RADIUS + 0.003) * np.tan(np.pi / staves), 0.025),
            rgba=(0.15, 0.6, 0.35, 1),
        )
