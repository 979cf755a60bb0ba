"""Text as blocks of rows of fields, for every format that is written in lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import kernels
from .encoding import decode
from .faults import cut_off, surplus
from .kernels import EMPTY, WORD, Bytes, Integers
from .polygons import Indices, runs

_BLOCK = 1 << 16
_LONGEST_ROW = 1 << 22
XYZ = np.arange(3)


@dataclass(frozen=True)
class Dialect:
    """How fields are set apart. With no `separator`, any run of blanks does it."""

    separator: bytes = b""
    comment: bytes = b"#"
    quote: bytes = b""
    tail: bytes = b""


@cache
def _roles(dialect: Dialect) -> Bytes:
    roles = bytearray(256)
    for members, role in (
        (b".,", kernels.MARK),
        (b" \t\v\f\x1a", kernels.SPACE),
        (b"\r\n", kernels.NEWLINE),
        (dialect.tail, kernels.TAIL),
        (dialect.quote, kernels.QUOTE),
        (dialect.comment, kernels.COMMENT),
        (dialect.separator, kernels.SEPARATOR),
    ):
        for byte in members:
            roles[byte] = role
    return np.frombuffer(bytes(roles), np.uint8)


@dataclass(frozen=True)
class Rows:
    """Lines that are not blank. Row r has the fields from first[r] up to end[r]."""

    data: bytes
    values: NDArray[np.float64]  # of each field: its number, or the `key` of its word
    kinds: Bytes
    spans: Integers  # of each field: where it starts and stops in `data`
    first: Integers
    end: Integers

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | Integers) -> Self:
        fields = self.data, self.values, self.kinds, self.spans
        return type(self)(*fields, self.first[rows], self.end[rows])

    def text(self, field: int) -> str:
        start, stop = self.spans[field]
        return decode(self.data[start:stop])

    def cells(self, row: int) -> list[str]:
        return [self.text(field) for field in range(self.first[row], self.end[row])]

    def is_word(self, fields: Integers | slice, word: str) -> NDArray[np.bool_]:
        return (self.values[fields] == kernels.key(word)) & (self.kinds[fields] == WORD)

    def error(self, field: int, problem: str) -> InputError:
        """An error that names and quotes the line of a field."""
        at = int(self.spans[field, 0])
        feeds, returns, both = (self.data.count(end, 0, at) for end in (b"\n", b"\r", b"\r\n"))
        start = max(self.data.rfind(b"\n", 0, at), self.data.rfind(b"\r", 0, at)) + 1
        line = decode(b"".join(self.data[start : start + 60].splitlines()[:1]))
        return InputError(f"Line {feeds + returns - both + 1:,} ({line.strip()!r}) {problem}")

    def require(self, ends: Integers) -> None:
        """Refuse a row whose fields do not reach its entry in `ends`."""
        short = ends > self.end
        if short.any():
            raise self.error(
                self.first[short.argmax()],
                "has too few values. The file is cut off or damaged: export it again.",
            )

    def numbers(self, fields: Integers) -> NDArray[np.float64]:
        self._refuse(fields, self.kinds[fields] >= EMPTY, "a number")
        return self.values[fields]

    def integers(self, fields: Integers, lowest: int = 0) -> Indices:
        values = self.numbers(fields)
        whole = values.astype(np.int32)
        self._refuse(fields, (whole != values) | (whole < lowest), "a count or a vertex's number")
        return whole

    def columns(self, columns: Integers, width: int) -> NDArray[np.float64]:
        """The numbers in some columns of rows that must have at least `width` fields."""
        self.require(self.first + width)
        return self.numbers(self.first[:, None] + columns)

    def lists(self, starts: Integers, lowest: int = 0) -> tuple[Indices, Indices]:
        """The lengths and the joined items of one list a row, each led by its length."""
        sizes = self.integers(starts)
        self.require(starts + 1 + sizes)
        return sizes, self.integers(runs(starts + 1, sizes), lowest)

    def _refuse(self, fields: Integers, wrong: NDArray[np.bool_], expected: str) -> None:
        if wrong.any():
            field = int(fields.flat[wrong.argmax()])
            raise self.error(
                field,
                f"has {self.text(field)[:40]!r} in place of {expected}. Correct that line or the "
                "counts in the header, or export the file again.",
            )


def blocks(data: bytes, dialect: Dialect, at: int = 0, size: int = _BLOCK) -> Iterator[Rows]:
    """The rows from `at` on, about `size` fields at a time, which bounds the memory in use."""
    text, roles, delimited = np.frombuffer(data, np.uint8), _roles(dialect), bool(dialect.separator)
    stop = len(data.rstrip(b"\0")) if data.endswith(b"\0") else len(data)
    while at < stop:
        room = min(size, stop - at + 1)
        values, kinds = np.empty(room), np.empty(room, np.uint8)
        spans, bounds = np.empty((room, 2), np.int64), np.empty(room + 1, np.int64)
        count, at = kernels.scan(text[:stop], at, roles, delimited, values, kinds, spans, bounds)
        if count:
            used, first, end = slice(bounds[count]), bounds[:count], bounds[1 : count + 1]
            yield Rows(data, values[used], kinds[used], spans[used], first, end)
        elif size < _LONGEST_ROW:
            size *= 4
        elif at < stop:
            raise InputError(
                f"A line has more than {_LONGEST_ROW:,} values. Save one point or face a line."
            )


class Lines:
    """Hands out rows by the count, for formats whose header says how many there are."""

    def __init__(self, data: bytes, at: int) -> None:
        self._blocks = blocks(data, Dialect(), at)
        self._rows = next(self._blocks, None)

    def take(self, count: int, what: str) -> Iterator[Rows]:
        found = 0
        while found < count:
            if self._rows is None:
                raise cut_off(what, count, found)
            taken, rest = self._rows[: count - found], self._rows[count - found :]
            self._rows = rest if len(rest) else next(self._blocks, None)
            found += len(taken)
            yield taken

    @property
    def done(self) -> bool:
        return self._rows is None

    def finish(self, what: str) -> None:
        if not self.done:
            raise surplus(what)


def join_points(parts: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    return parts[0] if len(parts) == 1 else np.concatenate([np.empty((0, 3)), *parts])
