"""The three tasks: what is asked, and how the physics shows that it was done."""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np

from r2a_ros.sim.scene import POT_RADIUS

_RESTING_SPEED = 0.02
_DRAWER_SHUT = 0.095
"""Of 0.11 m of travel."""


@dataclass(frozen=True)
class Task:
    """A task. `rewordings` stray ever further from the instruction, for the language shift."""

    instruction: str
    item: str
    achieved: Callable[[mujoco.MjData], bool]
    rewordings: tuple[str, ...]


def touching(data: mujoco.MjData, item: str) -> set[str]:
    """The bodies in contact with `item`."""
    pairs = data.model.geom_bodyid[data.contact.geom]
    own = data.body(item).id
    return {data.body(body).name for body in pairs[(pairs == own).any(axis=1)].ravel() if body != own}


def _rests_in(data: mujoco.MjData, item: str, container: str, radius: float) -> bool:
    offset = data.body(item).xpos - data.body(container).xpos
    return bool(
        np.linalg.norm(offset[:2]) < radius
        and offset[2] < 0.045
        and np.linalg.norm(data.joint(item).qvel[:3]) < _RESTING_SPEED
        and container in (bodies := touching(data, item))
        and bodies <= {container, "cabinet"}
    )


def _banana_in_pot(data: mujoco.MjData) -> bool:
    return _rests_in(data, "banana", "pot", POT_RADIUS - 0.01)


def _cube_shut_in_drawer(data: mujoco.MjData) -> bool:
    return data.joint("drawer").qpos[0] > _DRAWER_SHUT and _rests_in(data, "cube", "drawer", 0.07)


def _baton_in_left_hand(data: mujoco.MjData) -> bool:
    lifted = data.body("baton").xpos[2] > 0.08
    return lifted and touching(data, "baton") == {"left_finger_left", "left_finger_right"}


TASKS = {
    "banana_to_pot": Task(
        "put the banana in the pot",
        "banana",
        _banana_in_pot,
        (
            "please put the banana in the pot",
            "place the banana into the pot",
            "pick up the banana and drop it in the green pan",
            "the yellow fruit belongs in the cooking pot",
            "move the yellow fruit to the green saucepan",
        ),
    ),
    "cube_to_drawer": Task(
        "put the cube in the drawer and close it",
        "cube",
        _cube_shut_in_drawer,
        (
            "please put the cube in the drawer and close it",
            "place the cube into the drawer, then shut it",
            "pick up the red block, drop it in the drawer and push that shut",
            "the red block belongs in the closed drawer",
            "stow the red block away inside the cabinet",
        ),
    ),
    "hand_over": Task(
        "hand over the baton",
        "baton",
        _baton_in_left_hand,
        (
            "please hand over the baton",
            "pass the baton to the other hand",
            "pick up the blue bar and hand it to the left arm",
            "the blue stick should go from one hand to the other",
            "transfer the blue stick between your grippers",
        ),
    ),
}
