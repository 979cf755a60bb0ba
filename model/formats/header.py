"""What the names in a table's header say: the columns of x, y and z, and their unit."""

import re
from dataclasses import dataclass

from ..errors import InputError
from ..shape import Unit
from .text import Dialect, Rows
from .units import degrees_error, named_unit

_ALIASES = [
    re.compile(names)
    for names in (
        "x|e|east(?:ing)?|rechtswert|(?:points?|coordinates)0",
        "y|n|north(?:ing)?|hochwert|(?:points?|coordinates)1",
        "z|h|u|up|height|elev(?:ation)?|alt(?:itude)?|depth|level|rl|h.?.?he|(?:points?|coordinates)2",
    )
]
_DEGREES = re.compile(r"lon|long|lng|lat|longitude|latitude")
_POSITION = re.compile(r"p|pt|pos|point|position|coord|coordinate|vertex|location|cartesian")
_DIRECTION = re.compile(r"n|d|.*(?:norm|dir|vel|std|sigma|err|dev|scale|rot|acc).*")
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]{0,30})[)\]]$|[_ /]+([^\W\d_]{1,12})$")
_LEAD_IN = re.compile(r"^[#%!/\s]*(?:(?:columns|fields|format)\s*[:=]\s*)?", re.IGNORECASE)
_BRACKETED = re.compile(r"\s+(?=[(\[])")


@dataclass(frozen=True)
class Header:
    names: list[str]  # in lower case, without units and punctuation
    fits: bool  # there is one name a column
    commented: bool
    columns: list[int] | None
    axes: int  # how many of the three it names
    unit: Unit | None


def parse_header(rows: Rows, row: int, dialect: Dialect, usual: str) -> Header | None:
    """Read a line as the header of rows with the pattern `usual`."""
    cells = [cell[:200] for cell in rows.cells(row)]
    commented = cells[0].startswith(("#", "%", "!"))
    if dialect.separator and len(cells) > 1:
        cells[0] = _LEAD_IN.sub("", cells[0])
    else:  # it need not share the separator of the rows
        cells = re.findall(r"[^\s,;|]+", _BRACKETED.sub("", _LEAD_IN.sub("", " ".join(cells))))
    if not cells:
        return None
    names, units = map(list, zip(*map(_name_and_unit, cells), strict=True))
    fits = len(usual.rstrip("e")) <= len(names) and not any(names[len(usual) :])
    fits |= bool(dialect.separator) and len(names) > len(usual) == usual.count("n") and _lead(names)
    axes = [
        next(
            (
                names.index(name)
                for name in (axis, *filter(alias.fullmatch, names))
                if name in names
            ),
            -1,
        )
        for axis, alias in zip("xyz", _ALIASES, strict=True)
    ]
    columns = axes if min(axes) >= 0 else _affixed(names)
    if fits and not columns and sum(bool(_DEGREES.fullmatch(name)) for name in names) >= 2:
        raise degrees_error("The table's columns are longitude and latitude")
    unit = None
    if columns:
        if fits and any(names.count(names[column]) > 1 for column in columns):
            raise InputError("The header names x, y or z twice. Keep one column for each.")
        below = rows.cells(row + 1) if row + 1 < len(rows) else []
        if len(below) == len(names):  # perhaps a row of units
            units = [own or cell.strip("()[] ") for own, cell in zip(units, below, strict=True)]
        unit = _common_unit([units[column] for column in columns])
    return Header(names, fits, commented, columns, 3 - axes.count(-1), unit)


def _lead(names: list[str]) -> bool:
    return sorted(names[:3]) == ["x", "y", "z"]


def _name_and_unit(cell: str) -> tuple[str, str]:
    cell, unit = cell.strip(" \"'").lower(), ""
    if (match := _UNIT.search(cell)) and (match[1] or _is_unit(match[2] or "")):
        cell, unit = cell[: match.start()], match[1] or match[2]
    return re.sub(r"[\W_]", "", cell), unit


def _is_unit(name: str) -> bool:
    return bool(named_unit(name)) or name.startswith("deg")


def _affixed(names: list[str]) -> list[int] | None:
    """Three names that differ only in x, y and z, such as pos_x or Xcoord, and are no normal."""
    places = {name: column for column, name in enumerate(names)}
    found = {}
    for name in places:
        for match in re.finditer("x", name):
            before, after = name[: match.start()], name[match.end() :]
            columns = [places.get(before + axis + after, -1) for axis in "xyz"]
            if min(columns) >= 0 and not _DIRECTION.fullmatch(before + after):
                found[before + after] = columns
    likely = [columns for affix, columns in found.items() if _POSITION.fullmatch(affix)]
    choices = likely or list(found.values())
    if len(choices) > 1:
        rivals = " and ".join(names[columns[0]] for columns in choices[:2])
        raise InputError(
            f"The header has several sets of coordinates ({rivals}). Name the one to use x, y, z."
        )
    return choices[0] if choices else None


def _common_unit(names: list[str]) -> Unit | None:
    if any(name.lower().startswith(("deg", "°")) for name in names):
        raise degrees_error("The header gives coordinates in degrees")
    units = {unit for name in names if (unit := named_unit(name))}
    if len(units) > 1:
        raise InputError(
            f"x, y and z are in different units ({', '.join(names)}). Convert them to one."
        )
    return units.pop() if units else None
