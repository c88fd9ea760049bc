"""A source file: where demonstrations are, and whatever their own files leave unsaid."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from r2a_ros.config import Settings, read_yaml, validate
from r2a_ros.errors import DataError

Colours = Literal["rgb", "bgr"]


class Vector(Settings):
    """How the state or the action is stored.

    `keys` are the HDF5 datasets, LeRobot features or ROS topics that hold it, side by side. `columns` gives
    each stored column its name in the robot description. A column whose name matches a pattern in `scale`
    or `offset` becomes stored × scale + offset.
    """

    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    scale: dict[str, float] = Field(default_factory=dict)
    offset: dict[str, float] = Field(default_factory=dict)


class DataSource(Settings):
    """What the user states about the data at `path`. A statement wins over what the files say."""

    path: Path
    instruction: str | None = None
    fps: float | None = Field(default=None, ge=1, le=1000)
    arm_order: tuple[str, ...] = ()
    state: Vector = Vector()
    action: Vector = Vector()
    gripper: str | None = None
    cameras: dict[str, str] = Field(default_factory=dict)
    colours: Colours | None = None
    exclude: tuple[str, ...] = ()
    keep_failed: bool = False

    def ask(self, problem: str, statement: str) -> DataError:
        """The error for data whose meaning only the user knows, with the lines that would settle it."""
        lines = f"path: {self.path}\n{statement}".replace("\n", "\n    ")
        return DataError(
            f"{problem} Say which holds in a YAML source file, and give that file in place of the path:\n    {lines}"
        )


def load_source(path: Path) -> DataSource:
    """The source that a path stands for: a YAML source file, or else the data itself."""
    path = path.expanduser()
    if path.name == "metadata.yaml":
        path = path.parent
    if path.suffix.lower() in (".yaml", ".yml"):
        source = validate(DataSource, read_yaml(path), path)
        path = path.parent / source.path.expanduser()
    else:
        source = DataSource(path=path)
    if not path.exists():
        raise DataError(f"{path} does not exist. Give a file or folder of demonstrations.")
    return source.model_copy(update={"path": path.resolve()})
