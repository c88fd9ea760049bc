"""Finds the files that ship with the package and reads YAML into validated, frozen settings."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar, get_args

import pydantic
import yaml

from r2a_ros.errors import ConfigError, suggestion, unknown

MAX_YAML_BYTES = 1_000_000


class Settings(pydantic.BaseModel):
    """Base of everything read from configuration: frozen, finite, and without unknown keys."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


S = TypeVar("S", bound=Settings)


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would silently keep the last value."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def share_path(*parts: str) -> Path:
    """A path under the folder that holds config/, launch/ and models/, in a checkout or an installation."""
    parents = Path(__file__).resolve().parents
    for root in (parents[1], *(parent / "share" / "r2a_ros" for parent in parents)):
        if (root / "package.xml").is_file():
            return root.joinpath(*parts)
    raise ConfigError("The package's config folder is missing. Install r2a_ros again.")


def find_config(kind: str, name_or_path: str | Path, folder: str) -> Path:
    """The shipped file config/`folder`/NAME.yaml, or else the user's own file."""
    shipped = {path.stem: path for path in sorted(share_path("config", folder).glob("*.yaml"))}
    if str(name_or_path) in shipped:
        return shipped[str(name_or_path)]
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise ConfigError(f"There is no file {path.absolute()}. Correct the {kind}'s path.")
        raise unknown(kind, str(name_or_path), [*shipped, "or the path of a YAML file"])
    return path


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping that a YAML file holds."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise ConfigError(f"{path} is over {MAX_YAML_BYTES:,} bytes. Give a YAML configuration file.")
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{path} is not Unicode text. Save it as UTF-8.") from error
    except (OSError, yaml.YAMLError) as error:
        raise ConfigError(f"Cannot read {path}; correct it, with plain spaces and no tabs: {error}") from error
    if not isinstance(content, dict):
        raise ConfigError(f"{path} must hold 'key: value' lines.")
    return content


def validate(schema: type[S], content: Any, source: object) -> S:
    """`content` as a `schema`, or a ConfigError that lists each wrong key of `source`."""
    try:
        return schema.model_validate(content)
    except pydantic.ValidationError as error:
        lines = [f"Correct {source}:"]
        for problem in error.errors():
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                message = "unknown key; check its spelling or remove it."
                message += suggestion(str(problem["loc"][-1]), _keys(schema))
            lines.append(f"  {'.'.join(map(str, problem['loc'])) or 'top level'}: {message}")
        raise ConfigError("\n".join(lines)) from None


def _keys(kind: Any) -> set[str]:
    """The keys at every depth of a schema."""
    fields = getattr(kind, "model_fields", {})
    return set(fields).union(*map(_keys, (*get_args(kind), *(field.annotation for field in fields.values()))))
