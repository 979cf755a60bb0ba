"""Working out a text table's layout: its separator, its header and the columns of x, y and z."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..shape import Unit
from .header import Header, parse_header
from .kernels import COMMA, EMPTY, MAYBE_COMMA, MAYBE_POINT, POINT, WHOLE, WORD
from .text import Dialect, Rows, blocks
from .units import stated_unit

GROUPED = 128  # a further bit of a cell's kind: its thousands were set apart

_DIALECTS = [Dialect(each, comment=b"", quote=b'"') for each in (b";", b"\t", b"|", b",", b"")]
_LETTERS = bytes(ord("w" if kind == WORD else "e" if kind == EMPTY else "n") for kind in range(256))
_MISSING = re.compile(
    r"|-+|\?|n/?a|nan|null|none|#(?:n/?[adv]|[a-z/0]+[!?]|#+)|err:\d+", re.IGNORECASE
)
_SPELLED = [
    (re.compile(r"[-+]?\d+(?:[eE][-+]?\d+)?"), WHOLE),
    (re.compile(r"[-+]?\d*\.\d+(?:[eE][-+]?\d+)?"), POINT),
    (re.compile(r"[-+]?\d*,\d+(?:[eE][-+]?\d+)?"), COMMA),
    (re.compile(r"[-+]?[1-9]\d{0,2}(?:[ '\u2019]\d{3})+"), WHOLE),
    (re.compile(r"[-+]?[1-9]\d{0,2}(?:[, '\u2019]\d{3})+(?:\.\d+)?"), POINT | GROUPED),
    (re.compile(r"[-+]?[1-9]\d{0,2}(?:[. '\u2019]\d{3})+(?:,\d+)?"), COMMA | GROUPED),
]
_COMMENT = re.compile(r"#|//|%|!|```")
_SEVERAL_NUMBERS = re.compile(r"(?:[-+]?\d[-+.,\deE]*\s+){2}[-+]?\d")
_MOST_COLUMNS = 64
_MOST_TITLES = 2000


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    pattern: str  # of the usual row, a letter a cell: number, word or empty
    columns: list[int]
    start: int  # the byte at which titles and header are past
    header: list[str] | None = None  # its cells, if they name the columns one for one
    unit: Unit | None = None
    declared: int | None = None  # by a count line above the header


def spelled(cell: str) -> tuple[float, int]:
    """The value and kind of a cell that is no plain number. A missing value is NaN."""
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").strip("\ufeff ")
    if _MISSING.fullmatch(cell):
        return float("nan"), EMPTY
    for pattern, kind in _SPELLED:
        if pattern.fullmatch(cell):
            mark = "," if kind & COMMA else "."
            return float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", ".")), kind
    return float("nan"), WORD


def is_comment(cell: str) -> bool:
    return bool(_COMMENT.match(cell)) and (cell.strip("#") == "" or not _MISSING.fullmatch(cell))


def pattern_of(rows: Rows, row: int) -> str:
    """A letter for each cell of a row: number, word or empty. A comment has none."""
    first = rows.first[row]
    pattern = rows.kinds[first : rows.end[row]].tobytes().translate(_LETTERS).decode()
    if "w" not in pattern:
        return pattern
    letters = list(pattern[: 4 * _MOST_COLUMNS])
    for column, letter in enumerate(letters):
        if letter == "w":
            cell = rows.text(first + column)
            if cell == "#" or (not column and is_comment(cell)):
                return "".join(letters[:column])
            letters[column] = chr(_LETTERS[spelled(cell)[1]])
    return "".join(letters) + pattern[len(letters) :]


def count_on(rows: Rows, row: int, pattern: str) -> int | None:
    """The number on a line that holds nothing but a count of points."""
    first = rows.first[row]
    alone = pattern.rstrip("e") == "n" and rows.kinds[first] == WHOLE
    return int(rows.values[first]) if alone and 0 <= rows.values[first] < 1e15 else None


def find_layout(data: bytes) -> Layout:
    dialect, usual, sample = _usual_row(data)
    head = next(blocks(data, dialect, size=64))
    if pattern_of(head, 0) == usual and not is_numbered(head):
        return Layout(dialect, usual, _unnamed_columns(usual, sample, dialect), 0)

    head = next(blocks(data, dialect, size=1 << 13))
    titles: list[tuple[int, str]] = []
    for row in range(min(len(head), _MOST_TITLES)):
        pattern = pattern_of(head, row)
        fits = all(cell != "w" or model != "n" for cell, model in zip(pattern, usual, strict=False))
        if fits and len(pattern) == len(usual) and pattern.count("n") >= 3:
            if row or not is_numbered(head):
                break
            pattern = ""
        titles.append((row, pattern))
    preamble = data[: head.spans[head.first[row], 0]]
    if re.match(rb"\s*ncols\s", preamble, re.IGNORECASE):
        raise InputError(
            "The file is an Esri raster of heights, not a table of points. Convert it with "
            "`gdal_translate -of XYZ`."
        )
    unit = stated_unit(preamble)
    for row, pattern in reversed(titles):
        if pattern.count("n") >= 3 or not (header := parse_header(head, row, dialect, usual)):
            continue
        last = all(count_on(head, *title) is not None for title in titles[row + 1 :])
        if columns := _named_columns(header, usual, last, sample, dialect):
            counts = [n for title in titles[:row] if (n := count_on(head, *title)) is not None]
            start = int(head.spans[head.end[row] - 1, 1])
            start += len(re.match(rb"[^\r\n]*", data[start : start + 1024])[0])  # type: ignore[index]
            cells = head.cells(row) if header.fits else None
            declared = counts[-1] if counts else None
            return Layout(dialect, usual, columns, start, cells, header.unit or unit, declared)
    return Layout(dialect, usual, _unnamed_columns(usual, sample, dialect), 0, unit=unit)


def is_numbered(rows: Rows) -> bool:
    """Whether the first row is the header 0,1,2 that pandas gives unnamed columns, above fractions."""
    first, end = rows.first[0], rows.end[0]
    first += rows.kinds[first] == EMPTY
    if end - first < 3 or rows.values[first] != 0 or len(rows) < 2:
        return False
    names = [rows.text(field) for field in range(first, end)]
    fractions = rows.kinds[end : rows.end[1]] & (POINT | COMMA | MAYBE_POINT | MAYBE_COMMA)
    return names == [str(column) for column in range(len(names))] and bool(fractions.any())


def _usual_row(data: bytes) -> tuple[Dialect, str, Rows]:
    """The dialect in which most of some lines agree, their pattern, and the lines that have it."""
    text = b"\n".join(_sample(data))
    if b"\0" in text.rstrip(b"\0"):
        raise InputError(
            "The file is binary, or UTF-16 without a byte-order mark. Save the table as UTF-8 text."
        )
    best = None
    for dialect in _DIALECTS:
        if dialect.separator not in text:
            continue
        rows = next(blocks(text, dialect, size=len(text) + 1), None)
        patterns = [pattern_of(rows, row) for row in range(len(rows))] if rows else []
        votes = Counter(pattern for pattern in patterns if pattern.count("n") >= 3)
        if not rows or not votes:
            continue
        usual = max(votes, key=lambda pattern: (votes[pattern], pattern.count("n")))
        rows = rows[np.array([pattern == usual for pattern in patterns])]
        cells = zip(rows.cells(0), usual, strict=False) if "w" in usual else ()
        if any(letter == "w" and _SEVERAL_NUMBERS.match(cell) for cell, letter in cells):
            continue
        # Tabs that pad columns give rows of many widths. Any other separator present is meant.
        agreeing = sum(n for pattern, n in votes.items() if len(pattern) == len(usual))
        score = (agreeing if dialect.separator in b"\t" else votes.total()) + 0.5 * (
            dialect.separator != b"\t" or not usual.startswith("e")
        )
        if best is None or score > best[0]:
            best = score, dialect, usual, rows
    if best is None:
        raise InputError(
            "The table has no rows of three numbers. Save x, y and z in columns, one point a line, "
            "set apart by spaces, tabs, commas or semicolons."
        )
    return best[1:]


def _sample(data: bytes) -> list[bytes]:
    """A few whole lines from the start, the middle and the end, so that titles are outvoted."""
    reach = 2048
    while True:
        if len(data) <= 3 * reach:
            lines = [line for line in data.splitlines() if line.strip(b' \t,;|"')]
            return lines[:: len(lines) // 48 + 1]
        middle = len(data) // 2
        parts = (
            data[:reach].splitlines()[:-1],
            data[middle : middle + reach].splitlines()[1:-1],
            data[-reach:].splitlines()[1:],
        )
        lines = [line for part in parts for line in [x for x in part if x.strip(b' \t,;|"')][-6:]]
        if len(lines) >= 12:
            return lines
        if reach > 1 << 18:
            return lines or [data[:reach]]
        reach *= 8


def _named_columns(
    header: Header, usual: str, last: bool, sample: Rows, dialect: Dialect
) -> list[int] | None:
    """The columns that a line names, or None if it is a mere title. `last`: data follows it."""
    names = ", ".join(header.names)[:200]
    if header.columns and header.fits:
        return header.columns
    if header.columns and (max(header.columns) == 2 or usual.count("n") == 3):
        if dialect.separator == b"," and len(usual.rstrip("e")) > len(header.names):
            _refuse_split_numbers(sample, suspected=True)
        columns = _unnamed_columns(usual, sample, dialect)
        return [columns[sorted(header.columns).index(column)] for column in header.columns]
    if header.commented or not last:
        return None
    if header.columns and len(header.names) - min(header.columns) != len(usual):
        raise InputError(
            f"The header has {len(header.names)} names ({names}) over {len(usual)} columns, so it "
            "is not clear which are x, y and z. Give each column one name, without spaces."
        )
    if header.fits and not header.columns:
        if header.partial or (usual.count("n") > 3 and header.names[0] and dialect.separator):
            raise InputError(
                f"The header ({names}) does not name all of x, y and z. Name the three columns of "
                "coordinates so."
            )
        if not header.names[0] and usual.count("n") > 3:  # the index that pandas and R write
            return _unnamed_columns("e" + usual[1:], sample, dialect)
        return _unnamed_columns(usual, sample, dialect)
    return None


def _unnamed_columns(usual: str, sample: Rows, dialect: Dialect) -> list[int]:
    if usual.count("n") > _MOST_COLUMNS:
        raise InputError(
            f"The table has {len(usual):,} unnamed columns, like a grid of heights or a row for "
            "each axis. Save one point a line, or add a header that names x, y and z."
        )
    if dialect.separator == b"," and usual.startswith("nnnnnn"):
        _refuse_split_numbers(sample, suspected=False)
    numbers = [column for column, letter in enumerate(usual) if letter == "n"]
    run = usual.find("nnn")
    return numbers[:3] if run < 0 else [run, run + 1, run + 2]


def _refuse_split_numbers(sample: Rows, *, suspected: bool) -> None:
    """Refuse rows such as 1,5,2,25,3,0 if their commas seem to be within numbers too."""
    if not (sample.kinds[sample.first] == WHOLE).all():
        return
    rows = [sample.cells(row)[:6] for row in range(len(sample))]
    if not suspected and all(cell.lstrip("-").isdecimal() for row in rows for cell in row):
        halves = [[row[column] for row in rows] for column in (1, 3, 5)]
        decimals = [cell for half in halves for cell in half]
        padded = any(len(cell) > 1 and cell[0] == "0" for cell in decimals)
        even = len({len(cell) for cell in decimals}) == 1 and min(map(len, map(set, halves))) > 4
        suspected = padded or even or any("-0" in row for row in rows)
    if suspected:
        raise InputError(
            f"Commas seem both to separate the columns and to stand within numbers, as in "
            f"{','.join(rows[0])[:60]!r}. Save the table with semicolons or with decimal points."
        )
