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
    (re.compile(r"[-+]?[1-9]\d{0,2}([, '\u2019])\d{3}(?:\1\d{3})*(?:\.\d+)?"), POINT | GROUPED),
    (re.compile(r"[-+]?[1-9]\d{0,2}([. '\u2019])\d{3}(?:\1\d{3})*(?:,\d+)?"), COMMA | GROUPED),
]
_COMMENT = re.compile(r"#|//|%|!|```")
_SEVERAL_NUMBERS = re.compile(r"(?:[-+]?\d[-+.,\deE]*\s+){2}[-+]?\d")
_WRAPPED_NUMBER = re.compile(r"[(\[{]+[-+]?\d[\d.,eE+-]*\D*|[xyzXYZ]?[=:]?[-+]?\d+[.,]\d+\D*")
_MOST_COLUMNS = 64
_MOST_TITLES = 2000


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    pattern: str  # of the usual row, a letter a cell: number, word or empty
    columns: list[int]
    skipped: int = 0  # rows, up to and with the header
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


def _is_comment(cell: str) -> bool:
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
            if cell == "#" or (not column and _is_comment(cell)):
                return "".join(letters[:column])
            letters[column] = chr(_LETTERS[spelled(cell)[1]])
    return "".join(letters) + pattern[len(letters) :]


def count_on(rows: Rows, row: int, pattern: str) -> int | None:
    """The number on a line that holds nothing but a count of points."""
    first = rows.first[row]
    alone = pattern.rstrip("e") == "n" and rows.kinds[first] == WHOLE
    return int(rows.values[first]) if alone and 0 <= rows.values[first] < 1e15 else None


def find_layout(data: bytes) -> Layout:
    # The start, middle and end of an organised cloud can all be empty.
    found = _usual_row(_sample(data, 3)) or _usual_row(_sample(data, 200))
    if not found:
        raise InputError(
            "The table has no rows of three numbers. Save x, y and z in columns, one point a line, "
            "set apart by spaces, tabs, commas or semicolons."
        )
    dialect, usual, sample = found
    head = next(blocks(data, dialect, size=16))
    if pattern_of(head, 0) == usual and head.values[0] != 0:  # 0 may open pandas' header
        return Layout(dialect, usual, _unnamed_columns(usual, sample, dialect))
    if re.match(rb"\s*ncols\s", data, re.IGNORECASE):
        raise InputError(
            "The file is an Esri raster of heights, not a table of points. Convert it with "
            "`gdal_translate -of XYZ`."
        )
    head = next(blocks(data, dialect, size=1 << 10))
    titles = _titles(head, usual)
    if len(titles) == len(head):
        head = next(blocks(data, dialect, size=1 << 16))
        titles = _titles(head, usual)
    unit = stated_unit(data[: head.spans[head.end[len(titles) - 1] - 1, 1]]) if titles else None
    counts = {row: count_on(head, row, pattern) for row, pattern in enumerate(titles)}
    candidates = [row for row, pattern in enumerate(titles) if pattern.count("n") < 3]
    headers = {
        row: header
        for row in reversed(candidates)
        if counts[row] is None and (header := parse_header(head, row, dialect, usual))
    }
    nearest = next(iter(headers), None)
    for row, header in headers.items():
        if columns := _named_columns(header, usual, row == nearest, sample, dialect):
            above = [count for line, count in counts.items() if line < row and count is not None]
            return Layout(
                dialect,
                usual,
                columns,
                skipped=row + 1,
                header=head.cells(row) if header.fits else None,
                unit=header.unit or unit,
                declared=above[-1] if above else None,
            )
    numbered = _is_numbered(head)
    leading = usual
    for row, header in headers.items():
        if header.fits and not header.commented and ("n" not in titles[row] or numbered):
            _refuse_other_names(header, usual, row == nearest, dialect)
            if not header.names[0] and all(header.names[1:4]) and usual.count("n") > 3:
                leading = "e" + usual[1:]  # the index that pandas and R write
    columns = _unnamed_columns(leading, sample, dialect)
    return Layout(dialect, usual, columns, skipped=int(numbered), unit=unit)


def _titles(head: Rows, usual: str) -> list[str]:
    """The patterns of the rows above the first that is plainly a point."""
    titles = [""] if _is_numbered(head) else []
    for row in range(len(titles), min(len(head), _MOST_TITLES)):
        pattern = pattern_of(head, row)
        fits = all(cell != "w" or model != "n" for cell, model in zip(pattern, usual, strict=False))
        if fits and len(pattern) == len(usual) and pattern.count("n") >= 3:
            break
        titles.append(pattern)
    return titles


def _is_numbered(rows: Rows) -> bool:
    """Whether the first row is pandas' header for unnamed columns, 0,1,2, above fractions."""
    first, end = rows.first[0], rows.end[0]
    first += rows.kinds[first] == EMPTY
    if end - first < 3 or rows.values[first] != 0 or len(rows) < 2:
        return False
    names = [rows.text(field) for field in range(first, end)]
    fractions = rows.kinds[end : rows.end[1]] & (POINT | COMMA | MAYBE_POINT | MAYBE_COMMA)
    return names == [str(column) for column in range(len(names))] and bool(fractions.any())


def _usual_row(lines: list[bytes]) -> tuple[Dialect, str, Rows] | None:
    """The dialect in which most of some lines agree, their pattern, and the lines that have it."""
    text = b"\n".join(lines)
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
    return best[1:] if best else None


def _sample(data: bytes, places: int) -> list[bytes]:
    """A few whole lines from evenly spread places, so that titles and footers are outvoted."""

    def filled(lines: list[bytes]) -> list[bytes]:
        return [line for line in lines if line.strip(b' \t,;|"\0')]

    reach = 2048
    while places * reach < len(data):
        lines = []
        for place in range(places):
            at = (len(data) - reach) * place // (places - 1)
            whole = data[at : at + reach].splitlines()[
                bool(at) : None if place == places - 1 else -1
            ]
            lines += filled(whole)[-6:]
        if len(lines) >= 12 or places * reach > 1 << 20:
            return lines
        reach *= 8
    lines = filled(data.splitlines())
    return lines[:: len(lines) // (16 * places) + 1]


def _named_columns(
    header: Header, usual: str, nearest: bool, sample: Rows, dialect: Dialect
) -> list[int] | None:
    """The columns that a line names, or None for a title. It may be the `nearest` to the data."""
    if not header.columns or header.fits:
        return header.columns
    quoted = [sample.data[at - 1 : at] == b'"' for at in sample.spans[sample.first[0] :, 0][:2]]
    if len(header.names) == len(usual) - 1 and quoted == [True, False]:
        return [column + 1 for column in header.columns]  # R gives its row names no heading
    if max(header.columns) == 2 or usual.count("n") == 3:
        if dialect.separator == b"," and len(usual.rstrip("e")) > len(header.names):
            _refuse_split_numbers(sample, suspected=True)
        columns = _unnamed_columns(usual, sample, dialect)
        return [columns[sorted(header.columns).index(column)] for column in header.columns]
    if nearest and not header.commented and len(header.names) - min(header.columns) != len(usual):
        raise InputError(
            f"The header has {len(header.names)} names ({', '.join(header.names)[:200]}) over "
            f"{len(usual)} columns, so it is not clear which are x, y and z. Give each column one "
            "name, without spaces."
        )
    return None


def _refuse_other_names(header: Header, usual: str, nearest: bool, dialect: Dialect) -> None:
    """Refuse a header that gives reason to doubt that the first three numbers are x, y and z."""
    names = [name for name, cell in zip(header.names, usual, strict=False) if cell == "n" and name]
    if len(names) < 3:  # a title, padded with separators
        return
    numbered = len({name.rstrip("0123456789") for name in names}) == 1  # V1, V2, V3
    # Between spaces, long words are more likely a title's.
    named = bool(dialect.separator) or sum(len(name) <= 2 for name in names) >= 3
    if header.axes + named >= 2 or (nearest and named and len(names) > 3 and not numbered):
        raise InputError(
            f"The header ({', '.join(header.names)[:200]}) does not name all of x, y and z. Name "
            "the three columns of coordinates so."
        )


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
    columns = numbers[:3] if run < 0 else [run, run + 1, run + 2]
    # To the left there may be labels and a point's number, but nothing like another coordinate.
    passed = [column for column in numbers if column < run]
    cells = sample.cells(0)[: columns[2]]
    if (
        len(passed) > 1
        or _opens_with_indices(sample, [column for column in numbers if column >= columns[0]])
        or any(sample.kinds[sample.first[0] + column] != WHOLE for column in passed)
        or (len(numbers) > 3 and "e" in usual[numbers[0] : columns[2]])
        or any(_WRAPPED_NUMBER.fullmatch(c) for c, p in zip(cells, usual, strict=False) if p == "w")
    ):
        raise InputError(
            f"It is not clear which of {' '.join(sample.cells(0))[:80]!r} are x, y and z. Save "
            "plain numbers, with the coordinates first or under a header that names them."
        )
    return columns


def _opens_with_indices(sample: Rows, columns: list[int]) -> bool:
    """Whether three fractions follow a point's number, or a scanner's row and column."""
    if len(columns) == 3 or sample.kinds[sample.first[0] + columns[0]] != WHOLE:
        return False
    fields = sample.first[:, None] + np.array(columns[:6])
    letters = "".join("iF"[bool(each)] for each in (sample.kinds[fields] != WHOLE).any(axis=0))
    if not re.match("iFFF|iiFFF(?!F)", letters):
        return False
    return any(len(set(values)) > 4 for values in sample.values[fields].T[: letters.index("F")])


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
