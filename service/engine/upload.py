"""A shape as it arrived: bytes that have not been read yet."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from ...model import formats
from ...model.errors import InputError
from ...model.limits import Limits
from ...model.shape import Shape, Unit

JSON = "json"


@dataclass(frozen=True)
class Upload:
    data: bytes = field(repr=False)
    name: str | None = None
    format: str | None = None  # a file format, or JSON
    units: Unit | None = None
    key: str | None = None  # where the shape is in a JSON body that holds two

    def read(self, limits: Limits) -> Shape:
        if self.format == JSON:
            return self._read_json(limits)
        return formats.read(
            self.data, format=self.format, name=self.name, units=self.units, limits=limits
        )

    def is_plain(self) -> bool:
        return self.format == JSON or formats.is_plain(
            self.data, format=self.format, name=self.name
        )

    def json_key(self, key: str) -> Any:
        """What a JSON body has under that key, if anything."""
        if self.format != JSON or f'"{key}"'.encode() not in self.data:
            return None
        body = self._parse_json(f'Send {{"{key}": ...}}.')
        return body.get(key) if isinstance(body, dict) else None

    def _parse_json(self, remedy: str) -> Any:
        try:
            return from_json(self.data)
        except ValueError as error:
            raise InputError(f"The body is not valid JSON: {error}. {remedy}") from error

    def _read_json(self, limits: Limits) -> Shape:
        remedy = 'Send {"points": [[x, y, z], ...]}' + (f" as `{self.key}`." if self.key else ".")
        body = self._parse_json(remedy)
        if self.key:
            body = body.get(self.key) if isinstance(body, dict) else None
            body = {"points": body} if isinstance(body, list) else body
        if not isinstance(body, dict) or not isinstance(body.get("points"), list):
            raise InputError(f"The JSON {self.key or 'body'} has no list of points. {remedy}")
        limits.check("points", len(body["points"]))
        faces = body.get("faces") or []
        if isinstance(faces, list):
            limits.check("faces", len(faces))
        return Shape.mesh(body["points"], faces, JSON, self.units)
