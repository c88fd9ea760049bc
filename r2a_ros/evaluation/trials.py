"""Which episodes to run, and how each one went."""

from collections.abc import Sequence
from dataclasses import dataclass

from r2a_ros.errors import ConfigError, unknown
from r2a_ros.sim.environment import environment_class

METHODS = ("policy", "start", "knn", "paper", "r2a")
ABLATIONS = (
    "no_rectifier",
    "no_alignment",
    "no_recovery",
    "no_ending",
    "no_blending",
    "constant_gate",
    "reference_alone",
)
"""`r2a` with one part changed."""
MAX_EPISODES = 100_000
MAX_DELAY_S = 1.9
"""The command loop gives up on a policy after 2 s."""


@dataclass(frozen=True)
class Trial:
    """One episode. Each chunk arrives `delay_s` of simulated time after its observation."""

    shift: str
    method: str
    task: str
    seed: int
    strength: int = 3
    delay_s: float = 0.14


@dataclass(frozen=True)
class Outcome:
    """How a trial ended. `reason` and `detail` are the command loop's, and `failure` is the simulation's."""

    trial: Trial
    success: bool
    seconds: float
    reason: str
    detail: str
    starved_ticks: int
    failure: str


def plan_trials(
    shifts: Sequence[str],
    methods: Sequence[str],
    episodes: int,
    seed: int,
    strength: int | None = None,
    delay_s: float = Trial.delay_s,
    environment: str = "aloha",
) -> list[Trial]:
    """`episodes` scenes for each shift, each met by every method. Tasks and strengths take turns by seed."""
    if not shifts or not methods:
        raise ConfigError("Name at least one shift and one method.")
    kind = environment_class(environment)
    tasks, strengths = kind.tasks, kind.strengths
    for shift in shifts:
        if shift not in kind.shifts:
            raise unknown("shift", shift, kind.shifts)
    if strength not in (None, *strengths):
        raise ConfigError(
            f"A shift's strength is a whole number from {strengths[0]} to {strengths[-1]}, not {strength}."
        )
    for method in methods:
        if method not in METHODS + ABLATIONS:
            raise unknown("method", method, METHODS + ABLATIONS)
    if not 1 <= episodes <= MAX_EPISODES:
        raise ConfigError(f"Give from 1 to {MAX_EPISODES:,} episodes, not {episodes}.")
    if seed < 0:
        raise ConfigError(f"Give a seed of 0 or more, not {seed}.")
    if not 0 <= delay_s <= MAX_DELAY_S:
        raise ConfigError(f"Give a delay from 0 to {MAX_DELAY_S} seconds, not {delay_s}.")
    return [
        Trial(shift, method, tasks[k % len(tasks)], k, strength or strengths[k % len(strengths)], delay_s)
        for k in range(seed, seed + episodes)
        for shift in dict.fromkeys(shifts)
        for method in dict.fromkeys(methods)
    ]
