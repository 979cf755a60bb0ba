"""Text tables of points: XYZ, PTS, CSV and the like."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .encoding import utf8
from .faults import cut_off, surplus
from .kernels import COMMA, EMPTY, MAYBE_COMMA, MAYBE_POINT, POINT, WHOLE, WORD, Bytes
from .layout import GROUPED, Layout, count_on, find_layout, pattern_of, spelled
from .text import Rows, blocks, join_points

_SUMMARY = re.compile(r"(?i)(?:(?:grand |sub)?totals?|sum|summe|mean|average|min|max|count)\b\W*")
_COMMENT_MARKS = np.frombuffer(b"#/%!", np.uint8)


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    layout = find_layout(data)
    body = Body(layout)
    for _ in body.read(data):
        limits.check("points", body.count)
    if body.declared is not None and body.declared > body.count:
        raise cut_off("points", body.declared, body.count)
    if body.declared is not None and body.declared < body.count:
        raise surplus(f"{body.declared:,} points")
    points = join_points(body.points)
    if body.count:
        _settle_marks(points, np.concatenate(body.kinds), layout)
        _refuse_row_numbers(points, layout)
        _refuse_totals(points)
    return Shape.cloud(points, format, layout.unit)


class Body:
    """Gathers points. Plain rows are taken a block at a time, and the others one by one."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.points: list[NDArray[np.float64]] = []
        self.kinds: list[Bytes] = []
        self.count = 0
        self.declared = layout.declared
        self._columns = np.array(layout.columns)
        self._footer: InputError | None = None  # raised if points follow the text

    def read(self, data: bytes) -> Iterator[Rows]:
        """Gather one block after another, and give the rows of each that are points."""
        skipped = self.layout.skipped
        for rows in blocks(data, self.layout.dialect):
            yield self._add(_without_summary(rows[skipped:]))
            skipped = max(skipped - len(rows), 0)

    def _add(self, rows: Rows) -> Rows:
        usual = self.layout.pattern
        fields = rows.first[:, None] + self._columns
        points, kinds = rows.values.take(fields, mode="clip"), rows.kinds.take(fields, mode="clip")
        plain = rows.end - rows.first == len(usual)
        plain &= (kinds[:, 0] | kinds[:, 1] | kinds[:, 2]) < EMPTY
        if 0 not in self.layout.columns:
            openings = np.frombuffer(rows.data, np.uint8).take(
                rows.spans[rows.first, 0], mode="clip"
            )
            plain &= ~np.isin(openings, _COMMENT_MARKS)
        done = 0
        for row in np.flatnonzero(~plain).tolist():
            self._advance(row - done)
            done = row + 1
            if cells := self._odd_row(rows, row):
                points[row], kinds[row] = zip(*cells, strict=True)
                plain[row] = True
                self._advance(1)
        self._advance(len(rows) - done)
        self.points.append(points[plain] if done else points)
        self.kinds.append(kinds[plain] if done else kinds)
        return rows[plain] if done else rows

    def _advance(self, count: int) -> None:
        if count and self._footer:
            raise self._footer
        self.count += count

    def _odd_row(self, rows: Rows, row: int) -> list[tuple[float, int]] | None:
        """The value and kind of each coordinate, or None for a row that is no point."""
        layout, usual = self.layout, self.layout.pattern
        first, pattern = rows.first[row], pattern_of(rows, row)
        letters = "".join(pattern[column : column + 1] for column in layout.columns)
        if not pattern or not any(rows.kinds[first : rows.end[row]] != EMPTY):
            return None
        if not self.count and "n" not in pattern:  # a title, or a row of units such as m,m,-
            return None
        if (count := count_on(rows, row, pattern)) is not None and (
            len(pattern) == 1 or not self.count
        ):
            self.declared = (self.declared or 0) + count
            return None
        if "w" in pattern and (letters != "nnn" or (usual[0] != "w" and pattern[0] == "w")):
            opens_with_text = "n" not in pattern or (usual[0] != "w" and pattern[0] == "w")
            like_a_point = len(pattern) == len(usual) and letters.count("n") >= 2
            if not like_a_point and (opens_with_text or not self.count):
                if self.count and not self._footer and rows.cells(row) != layout.header:
                    self._footer = rows.error(
                        first, "is text among the points. Remove it, or start it with #."
                    )
                return None
        self._check_width(rows, row, pattern)
        cells = []
        for field in first + self._columns:
            value, kind = rows.values[field], rows.kinds[field]
            if kind == WORD:
                value, kind = spelled(rows.text(field))
            if kind == WORD:
                raise rows.error(
                    field,
                    f"has {rows.text(field)[:40]!r} in place of a coordinate. Correct it, or empty "
                    "the cell to drop the point.",
                )
            cells.append((value, kind))
        return cells

    def _check_width(self, rows: Rows, row: int, pattern: str) -> None:
        """Refuse a row in which a value gained or lost may have moved the coordinates."""
        usual, header, last = self.layout.pattern, self.layout.header, max(self.layout.columns)
        delimited = bool(self.layout.dialect.separator)
        if len(pattern) <= last:
            wrong = True
        elif len(pattern) == len(usual):
            wrong = False
        elif len(pattern) < len(usual) and rows.spans[rows.end[row] - 1, 1] == len(rows.data):
            wrong = "w" not in usual[last:]  # cut off, unless its note is just shorter
        elif delimited and header:
            wrong = "n" in pattern[len(header) :]
        else:  # notes may follow the numbers, in any number of words
            own, model = (each[last:].partition("w")[0].rstrip("e") for each in (pattern, usual))
            wrong = len(own) != len(model)
        if wrong:
            raise rows.error(
                rows.first[row],
                f"has {len(pattern)} values where most lines have {len(usual)}, so its x, y and z "
                "are not certain. If the file is not cut off, give every line the same columns.",
            )


def _without_summary(rows: Rows) -> Rows:
    """The rows less the labelled totals that a spreadsheet has at its very end."""
    if len(rows.data) - rows.spans[-1, 1] > 256:
        return rows
    end = len(rows)
    while end and rows.kinds[rows.first[end - 1]] >= EMPTY:
        label = next(filter(None, rows.cells(end - 1)), None)
        if label and not _SUMMARY.fullmatch(label):
            break
        end -= 1
    return rows[:end]


def _settle_marks(points: NDArray[np.float64], kinds: Bytes, layout: Layout) -> None:
    """Decide from all coordinates what 1,234 or 1.234 means. So far both were read as fractions."""
    seen = int(np.bitwise_or.reduce(kinds, axis=None))
    has_points, has_commas = seen & (POINT | MAYBE_POINT), seen & (COMMA | MAYBE_COMMA)
    if has_points and has_commas:
        if not seen & GROUPED or (seen & POINT and seen & COMMA):
            raise InputError(
                "Some coordinates are written with a point and others with a comma, so it is not "
                "clear which mark is decimal. Save them all with one, without thousands separators."
            )
        thousands = kinds == (MAYBE_COMMA if seen & POINT else MAYBE_POINT)
        points[thousands] = np.round(points[thousands] * 1000)
        return
    doubtful = MAYBE_COMMA | (MAYBE_POINT if layout.dialect.separator == b";" else 0)
    if seen & doubtful and seen & WHOLE and not seen & (POINT | COMMA):
        whole = np.abs(points[kinds == WHOLE])
        if ((whole > 0) & (whole < 1000)).any() and not (whole >= 1000).any():
            value = f"{points[kinds & doubtful > 0][0]:.3f}"
            raise InputError(
                f"Numbers such as {value.replace('.', ',') if has_commas else value} could be "
                "fractions or thousands. Save the table without thousands separators, or with the "
                "same number of decimals throughout."
            )


def _refuse_row_numbers(points: NDArray[np.float64], layout: Layout) -> None:
    if layout.header or layout.pattern[min(layout.columns) :].count("n") == 3 or len(points) < 8:
        return
    column = points[:, np.argmin(layout.columns)]
    if column[0] < column[1] and (column[1:] > column[:-1]).all() and not (column % 1).any():
        raise InputError(
            "The first column rises in whole numbers, so it could be x or the points' numbers. Add "
            "a header that names every column, such as `id x y z`."
        )


def _refuse_totals(points: NDArray[np.float64]) -> None:
    """Refuse a last row that lies apart from the others and is their sum."""
    others, last = points[:-1], points[-1]
    for axis in range(3):
        if len(others) < 8 or not abs(others[:, axis].sum() - last[axis]) <= 1e-4 * abs(last[axis]):
            return
    if (np.abs(last) > np.abs(others).max(axis=0)).any():
        raise InputError("The last row is the sum of the others, not a point. Remove the totals.")
