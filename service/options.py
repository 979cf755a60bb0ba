"""An option is honoured or refused. None is dropped."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from ..model.errors import InputError

_POINT_DATA = ("normals", "colors", "colours", "intensity")  # that clouds often come with


class Expected(NamedTuple):
    """The names that one route takes."""

    query: tuple[str, ...]
    fields: tuple[str, ...]  # of a multipart body
    keys: tuple[str, ...]  # of a JSON body

    def check_query(self, names: Iterable[str]) -> None:
        self._check(names, self.query, "query parameter")

    def check_fields(self, names: Iterable[str]) -> None:
        self._check(names, self.fields, "form field")

    def check_keys(self, body: Mapping[str, Any]) -> None:
        known = {*self.keys, *_POINT_DATA}
        if "shape" in body:  # one of our own answers, sent back as a query
            known |= body.keys() - self.query | {"id", "model"}
        self._check(body, known, "JSON key")

    def _check(self, names: Iterable[str], known: Collection[str], kind: str) -> None:
        for name in names:
            if name not in known:
                raise InputError(f"This route takes no {kind} {name[:80]!r}. {self._advice(name)}")

    def _advice(self, name: str) -> str:
        names = [*self.query, *self.fields, *self.keys]
        nearest = next(iter(get_close_matches(name[:80].lower(), names, 1)), None)
        if nearest in self.query:
            return f"Give `{nearest}` in the query, as in ?{nearest}=..."
        if nearest:
            return f"Give `{nearest}` in the body."
        return f"Its query takes: {', '.join(self.query)}." if self.query else "It has no options."
