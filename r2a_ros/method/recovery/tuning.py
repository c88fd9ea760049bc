"""The tuning of recovery. What a finger reading means is in `r2a_ros.method.tuning.GripperTuning`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RecoveryTuning:
    """Lengths are in *widths*, how far the fingers open, so that they carry over to other grippers.

    The values were chosen in our simulation.
    """

    # Finding grasps in demonstrations
    min_grasps: int = 5
    """Fewer grasps of a kind do not show how a hold reads."""
    min_steepness: float = 0.7
    """A grasp is from above if the hand is this much higher one width before and after it: about 45°."""
    handover_distance: float = 3.0
    """Hands within this distance of each other can pass something."""
    fumble_range: float = 1.0
    """A hand that stays this near to where it closed has carried nothing anywhere."""
    raised_fumble_range: tuple[float, float, float] = (2.0, 2.0, 3.0)
    """Nor has one that stays within this in x, y and z, if it opens in the air, as on finding itself empty."""
    airborne_height: float = 0.5
    """A hand is in the air from this far above where it closed, too high to set an object down."""
    same_object_distance: float = 3.0
    """A closing this near to an abandoned one is another attempt at the same object."""
    routine_share: float = 1 / 3
    """What looks like a fumble is a step of the task if more than this share of the demonstrations have one."""

    # Judging a grasp
    grasp_range: tuple[float, float, float] = (1.0, 1.0, 0.6)
    """A closing is a grasp if it is this near to a demonstrated one, in x, y and z."""
    doubtful_share: float = 0.85
    """Of the narrowest demonstrated hold. Below it, fingers may be empty and only half closed."""
    squeeze_s: float = 0.4
    """How long doubtful fingers squeeze before the verdict: time enough to close."""
    contact_s: float = 0.1
    """Fingers that were kept from closing for this long have touched something."""
    contact_height: float = 0.05
    """So has a hand that stood this much higher above its command than in any demonstration."""
    obstacle_height: float = 0.45
    """A hand that stood this much higher has met something other than its object, and searches no further."""
    finger_creep: float = 0.02
    """Fingers that move less than this share of their travel are at rest. It allows for sensor noise."""
    min_travel: float = 1.0
    """A hand gets no retry until the policy has taken it this far, so that a still policy causes no motion."""
    stay_distance: float = 0.1
    """A policy that asks for a position this near to the hand's own asks it to stay."""

    # The belief over the object's position
    search_radius: float = 1.5
    """How far from the policy's own grasp a retry may be, which keeps it to the same object."""
    demonstration_margin: float = 0.75
    """How far from the nearest demonstrated grasp a retry may be, which keeps it in known space."""
    prior_scale: float = 0.6
    """Of the heavy-tailed prior around the policy's grasp: most misses are near, and some are not."""
    catch_range: tuple[float, float] = (0.4, 0.3)
    """How far off, along the fingers' travel and across it, an object still lies between them."""
    catch_probability: float = 0.9
    """That an object in that range is caught. It is below 1 so that a position can be tried again."""
    touch_range: tuple[float, float] = (0.75, 0.5)
    """How far off an object may be touched, which includes the fingers' own size."""
    touch_probabilities: tuple[float, float] = (0.05, 0.6)
    """Of feeling a touch, with the object out of that range and within it. The cue is unreliable."""
    cell_size: float = 0.125
    """Of the belief's grid, so that several cells span the catch range."""

    # Retrying
    max_retries: int = 6
    """In one episode, for all arms together. Each takes about 1.5 s of its time."""
    max_targets: int = 8
    """Positions that one retry checks for reach and collisions, which bounds its planning time."""
    ik_iterations: int = 4
    """Gauss-Newton steps. Offsets are small, so a few converge."""
    ik_tolerance: float = 0.01
    """The largest error left in the tool's position, or in an entry of its rotation matrix."""


RECOVERY = RecoveryTuning()
