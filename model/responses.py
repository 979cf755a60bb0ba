"""Each answer is defined once, as a TypedDict that Python returns and OpenAPI describes."""


def response[Response: type](kind: Response) -> Response:
    """Mark a `TypedDict`, so that the docstring under a field describes it."""
    kind.__pydantic_config__ = {"use_attribute_docstrings": True}  # type: ignore[attr-defined]
    return kind
