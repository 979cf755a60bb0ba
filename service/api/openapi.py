"""The parts of the OpenAPI file that FastAPI cannot infer: bodies read by hand, errors and keys."""

from collections.abc import Collection
from typing import Any

from fastapi import FastAPI

from .problems import MEDIA_TYPE

_FILE = {"type": "string", "format": "binary"}


def _rows(kind: str) -> dict[str, Any]:
    row = {"type": "array", "items": {"type": kind}, "minItems": 3, "maxItems": 3}
    return {"type": "array", "items": row}


def _body(required: bool = True, **schemas: dict[str, Any]) -> dict[str, Any]:
    media = {"form": "multipart/form-data", "raw": "application/octet-stream"}
    content = {media.get(k, "application/json"): {"schema": v} for k, v in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}


def _object(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


_POINTS = _object("points", points=_rows("number"), faces=_rows("integer"))
ONE_SHAPE = _body(form=_object("file", file=_FILE), raw=_FILE, json=_POINTS)
TWO_SHAPES = _body(
    form=_object("source", "target", source=_FILE, target=_FILE),
    json=_object("source", "target", source=_POINTS, target=_POINTS),
)
_FILES, _TEXT = {"type": "array", "items": _FILE}, {"type": "string"}
MANY_SHAPES = _body(form=_object("file", file=_FILES))
SHAPE_TO_STORE = _body(
    form=_object("file", file=_FILE, metadata=_TEXT),
    raw=_FILE,
    json=_object("points", **_POINTS["properties"], metadata={"type": "object"}),
)
SHAPES_TO_STORE = _body(form=_object("file", file=_FILES, ids=_TEXT, metadata=_TEXT))
METADATA = _body(json=_object("metadata", metadata={"type": "object"}))
SHAPE_OR_NONE = _body(False, form=_object("file", file=_FILE), raw=_FILE, json=_POINTS)
_NUMBERS = {"type": "array", "items": {"type": "number"}}
_VECTORS = [_object(name, **{name: _NUMBERS}, model=_TEXT) for name in ("vector", "embedding")]
QUERY = _body(
    False, form=_object("file", file=_FILE), raw=_FILE, json={"anyOf": [_POINTS, *_VECTORS]}
)
ARCHIVE = _body(raw=_FILE)


def body_names(extra: dict[str, Any] | None) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """The form's fields and the JSON's keys, of a route that takes a body."""
    if not extra:
        return None

    def names(media_type: str) -> tuple[str, ...]:
        schema = extra["requestBody"]["content"].get(media_type, {}).get("schema", {})
        return tuple(
            n for each in schema.get("anyOf", [schema]) for n in each.get("properties", ())
        )

    return names("multipart/form-data"), names("application/json")


def answers(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """For a route that answers with a file."""
    return {200: {"content": {media_type: {"schema": _TEXT} for media_type in media_types}}}


def complete(app: FastAPI, open_paths: Collection[str]) -> None:
    """Edit the document that the app builds once and keeps."""
    document = app.openapi()
    components = document["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    refusal = {
        "description": "A refusal. `detail` names the cause and the remedy.",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": refusal, "503": refusal}
            if path not in open_paths:
                operation["security"] = [{}, {"key": []}]  # none, on loopback with no key set
