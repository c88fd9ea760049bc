"""Which episodes to run, and how each one went."""

from collections.abc import Sequence
from dataclasses import dataclass

from r2a_ros.errors import ConfigError, unknown
from r2a_ros.sim.shifts import STRENGTHS, check_shift
from r2a_ros.sim.tasks import TASKS

METHODS = ("policy", "start", "knn", "r2a")
"""The policy alone; after a move to the nearest demonstrated start; that with nearest neighbours; all of R2A."""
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
    """How a trial ended. `reason` is `done`, `time_limit`, or the fault that `detail` explains."""

    trial: Trial
    success: bool
    seconds: float
    reason: str
    detail: str
    starved_ticks: int


def plan_trials(
    shifts: Sequence[str],
    methods: Sequence[str],
    episodes: int,
    seed: int,
    strength: int | None = None,
    delay_s: float = Trial.delay_s,
) -> list[Trial]:
    """`episodes` scenes for each shift, each met by every method. Tasks and strengths take turns by seed."""
    if not shifts or not methods:
        raise ConfigError("Name at least one shift and one method.")
    for shift in shifts:
        check_shift(shift, STRENGTHS[0] if strength is None else strength)
    for method in methods:
        if method not in METHODS:
            raise unknown("method", method, METHODS)
    if not 1 <= episodes <= MAX_EPISODES:
        raise ConfigError(f"Give from 1 to {MAX_EPISODES:,} episodes, not {episodes}.")
    if seed < 0:
        raise ConfigError(f"Give a seed of 0 or more, not {seed}.")
    if not 0 <= delay_s <= MAX_DELAY_S:
        raise ConfigError(f"Give a delay from 0 to {MAX_DELAY_S} seconds, not {delay_s}.")
    tasks = list(TASKS)
    return [
        Trial(shift, method, tasks[k % len(tasks)], k, strength or STRENGTHS[k % len(STRENGTHS)], delay_s)
        for k in range(seed, seed + episodes)
        for shift in dict.fromkeys(shifts)
        for method in dict.fromkeys(methods)
    ]
