"""The tuning of the parts that have no folder of their own. `retrieval`, `alignment` and `recovery` each have theirs.

These values are part of the method. What a user may set is declared in `r2a_ros.parameters`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class InstructionTuning:
    """Matching an instruction to a task. Similarities are cosines between sentence embeddings."""

    temperature: float = 0.05
    """Of the softmax over similarities: a lead of 0.15 makes a task 20 times as likely."""
    unrelated_similarity: float = 0.42
    """Familiarity is 0 up to here, since unrelated robot instructions still share many words."""
    paraphrase_similarity: float = 0.55
    """Familiarity is 1 from here, so that a loose paraphrase is corrected in full."""
    contradiction_probability: float = 0.5
    """From here the instruction is unknown: it more likely than not asks for something else."""
    entailment_probability: float = 0.8
    """From here it means the same. This is stricter, since the policy then gets another wording."""
    min_certainty: float = 0.9
    """The familiarity, and task probability, needed to retry a grasp or end an episode. Both overrule the policy."""


@dataclass(frozen=True)
class RectifierTuning:
    """Telling a familiar start, and denoising towards one."""

    joint_tolerance: float = 0.2
    """In `Normalizer.unit`. Added to both tests of a start, so that identical starts leave some room."""
    spacing_quantile: float = 0.95
    """Of each start's distance to the next. It is below 1 so that one stray start widens nothing."""
    sampling_steps: int = 20
    """DDIM steps over the whole schedule. A few suffice, since the denoiser predicts the clean sample."""
    first_noise_level: int = 50
    """Denoising starts half way, so that the result keeps what is ordinary about the given positions."""
    fallback_goals: int = 3
    """Demonstrated starts to try if the denoised goal is blocked. Each costs a call of the planner."""


@dataclass(frozen=True)
class MotionTuning:
    """The bound on corrections, and the end of an episode. The two share one meaning of *still*."""

    window_s: float = 1.0
    """Motion is measured over this time, in which travel outgrows jitter."""
    still_share: float = 0.15
    """Still is below this share of the demonstrations' median travel in a window, whatever their units."""

    # Authority
    leverage: float = 4.0
    """How far a joint may be corrected, as a multiple of the distance that the policy moves its arm. It is enough to
    restore a chunk that has shrunk to a fifth."""
    jitter_sigmas: float = 3.0
    """Displacements within this many standard deviations of a chunk's step-to-step noise are not motion."""
    top_speed_quantile: float = 0.9
    """Of the demonstrations' top speeds for a joint, so that one glitch in the data sets no limit."""
    max_demonstrations: int = 200
    """Speeds are taken from this many at most, which bounds the time that a reset takes."""

    # Termination
    finished_progress: float = 0.9
    """Progress from which a still robot has finished. Policies often omit the last of a retreat."""
    min_confidence: float = 0.5
    """Progress counts only when at least this share of the belief agrees on it."""
    midway_progress: tuple[float, float] = (0.35, 0.75)
    """The robot must also have been seen in this range. One that has gone astray may look as if it were at the end."""
    finished_patience: float = 1.5
    """Stillness that ends a finished task, as a multiple of the longest demonstrated pause."""
    stalled_patience: float = 3.0
    """The same for a stall. It is longer, since ending too soon loses the episode."""
    min_stall_s: float = 4.0
    """A stall also takes this long, since a policy may hesitate where no demonstration pauses."""
    base_still_speed: float = 0.02
    """In m/s and rad/s. It is above 0 because a policy's base commands are noisy at rest."""


@dataclass(frozen=True)
class GripperTuning:
    """Reading the fingers. Distances are shares of a gripper's travel."""

    closed_below: float = 0.5
    """A command below this is a grasp, on the scale from 0 closed to 1 open of a robot with geometry."""
    min_range: float = 0.25
    """A gripper whose commands span less than this takes no part in a task: the rest is noise."""
    hold_margin: float = 0.2
    """Fingers that stay this far from their command are surely on an object, and at half as far they may be."""
    hold_s: float = 0.2
    """They must stay so for this long, since empty fingers lag their command too."""
    empty_share: float = 0.15
    """Of the narrowest demonstrated hold. Below it fingers are empty; it is low so that no object is let go."""
    quorum: float = 0.1
    """What this share of a task's demonstrations does is a way to do the task. Anything rarer may be a slip."""
    start_tolerance: float = 0.25
    """A gripper this near to a demonstrated start needs no move: it is open or closed alike."""


INSTRUCTIONS = InstructionTuning()
RECTIFIER = RectifierTuning()
MOTION = MotionTuning()
GRIPPERS = GripperTuning()
