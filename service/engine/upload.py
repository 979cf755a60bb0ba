"""A shape as it arrived, or as it is stored: bytes that have not been read yet."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from pydantic_core import from_json

from ...model import formats
from ...model.errors import InputError
from ...model.limits import Limits
from ...model.matching import Surface
from ...model.shape import Shape, Unit
from ...model.sources import ReadOptions
from ..options import Expected

JSON = "json"


@dataclass(frozen=True)
class Upload:
    data: bytes = field(repr=False)
    name: str | None = None
    options: ReadOptions = field(default=ReadOptions())  # its format may also be JSON
    key: str | None = None  # where the shape is in a JSON body that holds two
    expected: Expected | None = None  # the keys that a JSON body may have

    @property
    def size(self) -> int:
        return len(self.data)

    def in_units(self, units: Unit | None) -> Self:
        """With that unit, unless it was given one."""
        return replace(self, options=self.options._replace(units=self.options.units or units))

    def read(self, limits: Limits) -> Shape:
        if self.options.format == JSON:
            return self._read_json(limits)
        return formats.read(self.data, name=self.name, limits=limits, **self.options._asdict())

    def is_plain(self) -> bool:
        format = self.options.format
        return format == JSON or formats.is_plain(self.data, format=format, name=self.name)

    def json_key(self, key: str) -> Any:
        """What a JSON body has under that key, if anything."""
        if self.options.format != JSON or f'"{key}"'.encode() not in self.data:
            return None
        return self._parse_json(f'Send {{"{key}": ...}}.').get(key)

    def _parse_json(self, remedy: str) -> dict[str, Any]:
        try:
            body = from_json(self.data)
        except ValueError as error:
            raise InputError(f"The body is not valid JSON: {error}. {remedy}") from error
        if not isinstance(body, dict):
            return {}
        if self.expected:
            self.expected.check_keys(body)
        return body

    def _read_json(self, limits: Limits) -> Shape:
        remedy = 'Send {"points": [[x, y, z], ...]}' + (f" as `{self.key}`." if self.key else ".")
        body: Any = self._parse_json(remedy)
        if self.key:
            body = body.get(self.key)
            body = {"points": body} if isinstance(body, list) else body
        if not isinstance(body, dict) or not isinstance(body.get("points"), list):
            raise InputError(f"The JSON {self.key or 'body'} has no list of points. {remedy}")
        if self.key and self.expected:
            self.expected._replace(keys=("points", "faces")).check_keys(body)
        limits.check("points", len(body["points"]))
        units, viewpoint = self.options.units, self.options.viewpoint
        points, faces = body["points"], body.get("faces") or None
        return formats.from_arrays(
            points, faces, format=JSON, units=units, viewpoint=viewpoint, limits=limits
        )


@dataclass(frozen=True)
class Stored:
    """The kept file or, if there is none that can be read, the sample."""

    sample: bytes = field(repr=False)
    file: Upload | None = None

    @property
    def size(self) -> int:
        return len(self.sample) + (self.file.size if self.file else 0)

    def read(self, limits: Limits) -> Shape:
        if self.file:
            with suppress(InputError):  # its reader is no longer installed, or a limit is lower
                return self.file.read(limits)
        return Surface.from_bytes(self.sample).shape()

    def is_plain(self) -> bool:
        return not self.file


Input = Upload | Stored
