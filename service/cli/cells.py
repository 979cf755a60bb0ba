"""What the cells of a sheet stand for. None loses what was typed, or becomes equal to another."""

import re
from collections.abc import Iterable
from typing import Any

from ...model.errors import InputError

Column = dict[int, str]  # by line

_NUMBERS = {  # by decimal mark
    mark: re.compile(
        rf"[-+]?(?:(?:0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(?:[{other} ']\d{{3}}){{1,4}})"
        rf"(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]\d\d?)?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}
_CODE = re.compile(r"0\d+|\d{16,}|\+\d[\d ]{5,}", re.ASCII)  # part and telephone numbers
_NAMING = re.compile(
    r"(?<![a-z])(rev|revision|ver|version|issue|release|index|code|id|no|nr|pn|number|part|item"
    r"|pos|position|serial|sku|phone|tel)(?![a-z])"
)
_SCIENTIFIC = re.compile(r"-?\d(?:[.,]\d+)?(?:E[-+]\d\d|e[-+]\d\d?)")  # as programs write it
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d\d0")
_LOOKALIKES = str.maketrans("\u00a0\u202f\u2009\u2212\u2019", "   -'")


def holds_codes(heading: str, cells: Iterable[str]) -> bool:
    """Whether its numbers are names, as in 007, or in 1.10 under `rev`."""
    naming = _NAMING.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).casefold())

    def is_code(cell: str) -> bool:
        numeric = any(_number(cell, mark) is not None for mark in ".,")
        return bool(naming and numeric and re.search(r"^\+|[.,]\d+0$|[eE]", cell))

    return any(_CODE.fullmatch(cell) or is_code(cell) for cell in cells)


def decimal_mark(columns: Iterable[Column], delimiter: str) -> str:
    """The one that every number allows. 1.234 allows both, with different values."""
    marks, doubtful = {}, []
    for column in columns:
        whole_numbers = any(map(str.isdecimal, column.values()))
        for line, cell in column.items():
            point, comma = (_number(cell, mark) for mark in ".,")
            if (point is None) != (comma is None):
                marks["," if point is None else "."] = (line, cell)
            elif point != comma and (
                delimiter != "," or "," in cell or whole_numbers or cell.endswith("0")
            ):
                doubtful.append((line, cell))
    if len(marks) == 1 or not (marks or doubtful):
        return next(iter(marks), ".")
    raise _doubtful_mark(*marks.get(",") or doubtful[0])


def check_numbers(heading: str, column: Column, mark: str, stated: bool) -> None:
    """Refuse a number whose spelling may mean something. `stated` says the user gave the mark."""
    numbers = {line: c for line, c in column.items() if _number(c, mark) is not None}
    plain = [cell for cell in numbers.values() if "e" not in cell.lower()]
    places = {len(cell.partition(mark)[2]) for cell in plain}
    signed = any(cell.translate(_LOOKALIKES).startswith("-") for cell in plain)
    spellings: dict[float | None, str] = {}
    for line, cell in numbers.items():
        value, decimals = _number(cell, mark), cell.partition(mark)[2]
        if not stated and places == {0, 3} and decimals and _GROUPED.fullmatch(cell):
            raise _doubtful_mark(line, cell)
        if "e" in cell.lower():
            odd = not _SCIENTIFIC.fullmatch(cell.translate(_LOOKALIKES))
        else:  # zeros are only padding if all have as many places
            padded = len(decimals) > 1 and decimals.endswith("0")
            odd = (padded and len(places - {0}) > 1) or (cell.startswith("+") and not signed)
        if (other := spellings.setdefault(value, cell)) != cell or odd:
            loss = f"equal {other!r}" if other != cell else f"become {value}"
            raise InputError(
                f"Line {line}: as a number, {cell!r} would {loss}. Give --text {heading!r} to keep "
                f"the column as typed, or --number {heading!r}."
            )


def cell_value(cell: str, mark: str) -> Any:
    if (number := _number(cell, mark)) is not None:
        return number
    return {"": None, "true": True, "false": False}.get(cell.casefold(), cell)


def _number(cell: str, mark: str) -> float | None:
    if not _NUMBERS[mark].fullmatch(cell := cell.translate(_LOOKALIKES)):
        return None
    number = float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
    return (
        int(number) if number.is_integer() and abs(number) < 1e15 and mark not in cell else number
    )


def _doubtful_mark(line: int, cell: str) -> InputError:
    return InputError(
        f"Line {line}: {cell!r} leaves the decimal mark in doubt. Give --decimal . or --decimal , "
        "or, if it is no number, --text COLUMN."
    )
