"""The outcome of a replay: where each stage first differs from the recording, and by how much at most."""

from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np

from r2a_ros.arrays import Floats


@dataclass(frozen=True)
class Difference:
    """`time_s` counts from the bag's first tick. `joint` is empty when more than a value differs."""

    stage: str
    time_s: float
    joint: str
    detail: str

    def __str__(self) -> str:
        return f"At {self.time_s:.2f} s, in the {self.stage} stage: {self.detail}."


@dataclass
class StageResult:
    """How many results were compared, the sum and the largest of their differences, and the first too large."""

    compared: int = 0
    total: float = 0.0
    largest: float = 0.0
    first: Difference | None = None


@dataclass
class Comparison:
    """`skipped_ticks` sent commands in an episode whose start is not in the bag, and could not be replayed.

    `unbounded` says that the run was corrected, and so replayed, without the bound on R2A's authority.
    """

    tolerance: float
    joints: tuple[str, ...]
    stages: dict[str, StageResult] = field(default_factory=dict)
    first: Difference | None = None
    ticks: int = 0
    skipped_ticks: int = 0
    seconds: float = 0.0
    unbounded: bool = False

    def require_same(self) -> None:
        """Raises AssertionError at the first difference, for use in a test."""
        if self.first:
            raise AssertionError(str(self.first))

    def compare(self, name: str, time_s: float, recorded: Floats, replayed: Floats) -> None:
        """Takes one result (steps, columns) of a stage."""
        stage = self.stages.setdefault(name, StageResult())
        stage.compared += 1
        if recorded.shape != replayed.shape:
            self.differ(
                name,
                time_s,
                f"{len(recorded)} steps of {recorded.shape[1]} became {len(replayed)} of {replayed.shape[1]}",
            )
        elif recorded.size:
            errors = np.nan_to_num(np.abs(recorded - replayed), nan=np.inf)
            at = np.unravel_index(errors.argmax(), errors.shape)
            stage.total, stage.largest = stage.total + errors[at], max(stage.largest, errors[at])
            if errors[at] > self.tolerance:
                joint, step = self.joints[at[1]], f" at step {at[0]}" if len(recorded) > 1 else ""
                self.differ(name, time_s, f"{joint}{step} was {recorded[at]:.6f}, and is {replayed[at]:.6f}", joint)

    def differ(self, name: str, time_s: float, detail: str, joint: str = "") -> None:
        """Notes a difference, if it is the stage's first."""
        stage = self.stages.setdefault(name, StageResult())
        stage.first = stage.first or Difference(name, time_s, joint, detail)
        self.first = self.first or stage.first

    def to_junit(self) -> bytes:
        """JUnit XML, with one test for each stage."""
        failures = sum(stage.first is not None for stage in self.stages.values())
        suite = ElementTree.Element("testsuite", name="r2a replay", tests=str(len(self.stages)), failures=str(failures))
        for name, stage in self.stages.items():
            case = ElementTree.SubElement(suite, "testcase", classname="r2a.replay", name=name)
            if stage.first:
                ElementTree.SubElement(case, "failure", message=str(stage.first))
        return bytes(ElementTree.tostring(suite, encoding="utf-8", xml_declaration=True))
