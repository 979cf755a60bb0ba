"""Each answer is defined once, as a TypedDict that Python returns and OpenAPI describes."""

from typing import TypeVar

_Response = TypeVar("_Response", bound=type)


def response(kind: _Response) -> _Response:
    """Mark a `typing_extensions.TypedDict`, so that the docstring under a field describes it."""
    kind.__pydantic_config__ = {"use_attribute_docstrings": True}  # type: ignore[attr-defined]
    return kind
