"""The stack's nodes and parameters, as config/nodes.yaml declares them."""

import functools
from collections.abc import Mapping
from typing import Any

import pydantic

from r2a_ros.config import Settings, read_yaml, share_path, validate
from r2a_ros.errors import ConfigError, unknown

Value = bool | int | float | str


class Parameter(Settings):
    """One parameter. Its type is that of its default."""

    default: Value
    description: str
    range: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()


class NodeDescription(Settings):
    """One executable, and the parameters that it takes."""

    parameters: tuple[str, ...]


class Declarations(Settings):
    """The content of config/nodes.yaml."""

    nodes: dict[str, NodeDescription]
    parameters: dict[str, Parameter]


@functools.cache
def declarations() -> Declarations:
    """The shipped description of the stack."""
    path = share_path("config", "nodes.yaml")
    return validate(Declarations, read_yaml(path), path)


def resolve(given: Mapping[str, Any]) -> dict[str, Any]:
    """Every parameter's value: the given one, checked and converted from text, or else the default."""
    declared = declarations().parameters
    values = {name: parameter.default for name, parameter in declared.items()}
    for name, value in given.items():
        if name not in declared:
            raise unknown("parameter", name, declared)
        values[name] = _checked(name, declared[name], value)
    return values


def _checked(name: str, parameter: Parameter, given: Any) -> Value:
    try:
        value: Any = pydantic.TypeAdapter(type(parameter.default)).validate_python(given)
    except pydantic.ValidationError as error:
        raise ConfigError(f"{name} cannot be {given!r}. {error.errors()[0]['msg']}.") from None
    if parameter.choices and value not in parameter.choices:
        raise unknown(name, value, parameter.choices)
    if parameter.range and not parameter.range[0] <= value <= parameter.range[1]:
        raise ConfigError(f"{name} cannot be {given}. Choose from {parameter.range[0]:g} to {parameter.range[1]:g}.")
    return value
