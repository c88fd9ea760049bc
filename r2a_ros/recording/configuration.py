"""What a run was made with: the bridge's configuration, and each stage's own report. Both travel as JSON."""

from r2a_ros.config import Settings
from r2a_ros.robot.rig import Rig

FORMAT_VERSION = 2

Values = dict[str, bool | int | float | str]


class Configuration(Settings):
    """The bridge's parameters, its rig, the rate of its history and the model that it requires of the stages."""

    format_version: int = FORMAT_VERSION
    version: str
    parameters: Values
    rig: Rig
    fps: float
    model_hash: str


class StageReport(Settings):
    """The model folder, model and settings that one stage really runs with.

    `bounded` is false for a correction stage whose authority has no bound, as in recordings of format 1.
    """

    model: str = ""
    model_hash: str = ""
    settings: Values = {}  # noqa: RUF012
    bounded: bool = True
