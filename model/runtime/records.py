"""Frozen dataclasses from JSON values. Training must run without pydantic."""

from dataclasses import is_dataclass
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints


def from_json[Record](kind: type[Record], value: Any) -> Record:
    """Raises ValueError for an unknown or missing field, or a value of the wrong type."""
    return _convert(kind, value, kind.__name__)


def _convert(kind: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if NoneType in arguments:
        return None if value is None else _convert(arguments[0], value, name)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        hints = get_type_hints(kind)
        try:
            return kind(**{key: _convert(hints[key], item, key) for key, item in value.items()})
        except (KeyError, TypeError) as error:
            raise ValueError(f"{name} has an unknown or missing field: {error}") from error
    if origin is tuple and isinstance(value, list | tuple):
        return tuple(_convert(arguments[0], item, name) for item in value)
    if origin is float and type(value) is int:
        return float(value)
    if type(value) is origin or (origin is Literal and value in arguments):
        return value
    wanted = " or ".join(arguments) if origin is Literal else f"of type {origin.__name__}"
    raise ValueError(f"{name} must be {wanted}, not {value!r}")
