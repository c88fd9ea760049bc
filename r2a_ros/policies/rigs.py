"""Joins a policy's conventions to a rig, and asks about those that cannot be guessed before real arms move."""

from pathlib import Path

from r2a_ros.policies.conventions import Conventions, ask, load_conventions
from r2a_ros.policies.urls import kind_of
from r2a_ros.robot.gripper import GripperCalibration, load_calibration
from r2a_ros.robot.rig import Rig

_IGNORED_BY_OPENPI = "cam_low"


def check_conventions(url: str, rig: Rig, config: str | Path | None, replaying: bool = False) -> None:
    """Raises ConfigError if `config` is wrong for `rig`, or leaves open what only its user can know.

    openpi's server says nothing about its checkpoint, and answers wrong colours, wrong gripper ranges and absent
    cameras with plausible motion. Nothing is asked where no real arm moves: in simulation, or when `replaying` a bag.
    """
    kind = kind_of(url)
    conventions = load_conventions(kind, rig.driven_robot, config)
    if kind == "openpi" and not (rig.simulated or replaying) and (questions := _open_questions(conventions, rig)):
        raise ask(" ".join(questions), "\n".join(questions.values()))


def rig_grippers(rig: Rig) -> dict[str, GripperCalibration]:
    """The calibration of each gripper column."""
    return {name: rig.arms[arm.name].gripper for arm in rig.robot.arms for name in arm.grippers}


def _open_questions(conventions: Conventions, rig: Rig) -> dict[str, str]:
    """Each doubt, with the line that settles it."""
    questions = {}
    if "colours" not in conventions.stated:
        questions["An openpi policy may have been trained with red and blue swapped."] = (
            "colours: rgb  # or bgr, if openpi's ALOHA converter made its training data from JPEG recordings"
        )
    converted = conventions.state_units.keys() & conventions.action_units.keys()
    calibrations = {each for name, each in rig_grippers(rig).items() if name not in converted}
    if conventions.gripper is None and calibrations - {load_calibration("stanford")}:
        questions["This rig's gripper range is not the one of openpi's released checkpoints."] = (
            "gripper: stanford  # for those; or robot, if the policy was fine-tuned on this rig's recordings"
        )
    absent = [camera for camera in conventions.cameras or () if camera not in rig.cameras]
    missed = [camera for camera in absent if camera != _IGNORED_BY_OPENPI]
    if missed and "optional_cameras" not in conventions.stated:
        questions[f"The rig has no {' or '.join(missed)}, which the policy may have been trained with."] = (
            f"optional_cameras: [{', '.join(absent)}]  # if it was not; otherwise name the rig's under `cameras`"
        )
    return questions
