"""Metadata for files, from a CSV as spreadsheets save it. What is ambiguous is refused."""

import csv
import io
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ...model.errors import InputError
from .cells import cell_value, check_numbers, decimal_mark, holds_codes

KEYS = ("file", "filename", "filepath", "path", "id", "name", "part")
_DELIMITERS = ",;\t|"


class _Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    fields: dict[str, dict[str, Any]]  # by id; None for an empty cell
    doubts: list[str]  # rows that name no file, and text among numbers

    def over(self, id: str, stored: dict[str, Any]) -> dict[str, Any]:
        """The sheet decides the fields that it has columns for, and leaves the rest."""
        fields = self.fields.get(id, {})
        merged = stored | fields
        return {name: v for name, v in merged.items() if v is not None or name not in fields}


def read_sheet(
    path: Path,
    files: dict[str, Path],
    encoding: str | None = None,
    decimal: str | None = None,
    text: Collection[str] = (),
    number: Collection[str] = (),
) -> Sheet:
    """`files` is by id. `decimal` is the decimal mark. `text` and `number` name columns."""
    try:
        return _read(_decode(path.read_bytes(), encoding), _finder(files), decimal, text, number)
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from error


def _decode(data: bytes, encoding: str | None) -> str:
    try:
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"It is not {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or give its "
            "--encoding, such as cp1252."
        ) from error


def _read(
    content: str,
    find: Callable[[str], set[str]],
    decimal: str | None,
    text: Collection[str],
    number: Collection[str],
) -> Sheet:
    tables = [(*table, mark) for mark in _DELIMITERS for table in _tables(content, mark)]
    if not tables:
        raise InputError(
            "No row of headings was found. It needs a column headed `file`, and one for each field."
        )
    names, key, rows, delimiter = max(
        tables, key=lambda table: sum(bool(find(row.cells[table[1]])) for row in table[2])
    )
    _check_layout(content, delimiter, names, rows)
    if unknown := {*text, *number} - set(names):
        raise InputError(f"It has no column {min(unknown)!r}. It has: {', '.join(names)}.")
    named, doubts = [], []
    for row in rows:
        if len(ids := find(row.cells[key])) > 1:
            raise InputError(
                f"Line {row.line}: {row.cells[key]!r} could be {' or '.join(sorted(ids)[:3])}. "
                "Write its folder and suffix too."
            )
        named += [(id, row) for id in ids]
        doubts += [f"line {row.line}: no file is named {row.cells[key]!r}"] * (not ids)
    if not named:
        raise InputError(
            f"Nothing in its column {names[key]!r} names one of the files. Write their paths "
            "within the folder."
        )

    columns = {name: at for at, name in enumerate(names) if name and at != key}
    typed = {name: {row.line: row.cells[at] for _, row in named} for name, at in columns.items()}
    # A column's type must not hang on which of its files are being ingested.
    whole = {name: {row.line: row.cells[at] for row in rows} for name, at in columns.items()}
    numeric = {
        name: cells
        for name, cells in typed.items()
        if name in number or (name not in text and not holds_codes(name, whole[name].values()))
    }
    mark = decimal or decimal_mark(numeric.values(), delimiter)
    for name in numeric.keys() - set(number):
        check_numbers(name, numeric[name], mark, stated=bool(decimal))
    fields: dict[str, dict[str, Any]] = {}
    for id, (line, cells) in named:
        values = {
            name: cell_value(cells[at], mark) if name in numeric else cells[at] or None
            for name, at in columns.items()
        }
        if fields.setdefault(id, values) != values:
            raise InputError(f"Line {line} is a second, different row for {id}. Keep one of them.")
    for name in columns:
        column = {row.line: fields[id][name] for id, row in named}
        words = [(line, value) for line, value in column.items() if isinstance(value, str)]
        if any(type(value) in (int, float) for value in column.values()):
            doubts += [
                f"line {line}: {word!r} stays text, among the numbers of {name!r}"
                for line, word in words[:3]
            ]
    return Sheet(fields, doubts)


def _tables(content: str, delimiter: str) -> Iterator[tuple[list[str], int, list[_Row]]]:
    """For each column that may name the files: the headings, its place and the rows below."""
    reader = csv.reader(
        io.StringIO(content, newline=""), delimiter=delimiter, skipinitialspace=True
    )
    rows = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    for at, (_, names) in enumerate(rows[:50]):  # a title may come first
        plain = [re.sub(r"[\W_]", "", name.casefold()) for name in names]
        if sum(map(bool, names)) > 1 and (keys := [key for key in KEYS if key in plain]):
            below = [
                _Row(line, cells + [""] * (len(names) - len(cells)))
                for line, cells in rows[at + 1 :]
                if any(cells) and cells != names
            ]
            yield from ((names, plain.index(key), below) for key in keys)


def _check_layout(content: str, delimiter: str, names: list[str], rows: list[_Row]) -> None:
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"Two columns are headed {twice[0]!r}. Rename one.")
    for line, cells in rows:
        if lost := [c for at, c in enumerate(cells) if c and not "".join(names[at : at + 1])]:
            raise InputError(
                f"Line {line}: {lost[0]!r} is under no heading. Give its column one, or put quotes "
                f"round a value that holds {delimiter!r}."
            )
    # An open quote swallows the rows after it.
    source = io.StringIO(re.sub(r'"[ ]+', '"', content), newline="")
    try:
        list(csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(
            f"A quote is not closed as it should be ({error}). Save it again."
        ) from None


def _finder(files: dict[str, Path]) -> Callable[[str], set[str]]:
    """The ids that a cell may mean: by its whole path, or else by ever less of it."""
    tiers: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(4)]
    for id, path in files.items():
        whole, parts = _plain(id), PurePosixPath(_plain(path.absolute().as_posix())).parts
        tiers[0][whole].add(id)
        for ending in [whole, *(str(PurePosixPath(*parts[at:])) for at in range(len(parts)))]:
            tiers[1][ending].add(id)
            tiers[2][ending.casefold()].add(id)
            tiers[3][ending.casefold().rpartition(".")[0]].add(id)

    def find(cell: str) -> set[str]:
        names = [name := _plain(cell), name, name.casefold(), name.casefold()]
        found = (tier[name] for tier, name in zip(tiers, names, strict=True) if name in tier)
        return next(found, set()) if cell else set()

    return find


def _plain(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./")
