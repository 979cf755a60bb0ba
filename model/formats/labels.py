"""The part labels that a PLY file or a text table gives its points."""

import json
import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..shape import Shape
from . import is_table, ply, table, unwrapped
from .encoding import utf8
from .kernels import EMPTY
from .layout import find_layout, spelled

_NAMES = re.compile(
    r"\W*(?:scalar[_ ]?)?(?:part|label|pid|seg|segment|class|classification)s?"
    r"(?:[_ ]?(?:id|name))?",
    re.IGNORECASE,
)
_COMMENT = re.compile(rb'comment label (\d+) ("(?:[^"\\\n]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")')


def read_labels(data: bytes, shape: Shape) -> tuple[bool, NDArray[np.str_]]:
    """Whether they are the triangles', and a name or number for each. An empty one is no label."""
    data, _ = unwrapped(data, shape.format, None)
    if is_table(shape.format):
        return False, matched(_last_column(data), shape, False)
    found = ply.column(data, _NAMES) if shape.format == "ply" else None
    if not found:
        raise InputError(
            "The file has no part labels. Give a PLY a `label` property, or a text table a `label` "
            "column, or put a .seg file beside it."
        )
    owner, values = found
    names = {int(code): json.loads(name) for code, name in _COMMENT.findall(data[: 1 << 16])}
    on_faces = owner == "face"
    return on_faces, matched(named(values, names), shape, on_faces)


def named(values: NDArray[np.float64], names: dict[int, str]) -> NDArray[np.str_]:
    codes, places = np.unique(values, return_inverse=True)
    if (codes % 1 > 0).any():
        raise InputError("The part labels are not whole numbers. Name their column `label`.")
    return np.array([names.get(int(c), str(int(c))) if c >= 0 else "" for c in codes])[places]


def matched(labels: NDArray[np.str_], shape: Shape, on_faces: bool) -> NDArray[np.str_]:
    """The labels of the points or triangles that the shape kept."""
    if shape.kept is not None and len(labels) == len(shape.kept):
        labels = labels[shape.kept]
    count = len(shape.faces if on_faces and shape.faces is not None else shape.points)
    if len(labels) != count:
        raise InputError(
            f"There are {len(labels):,} part labels for {count:,} points or triangles. Give each "
            "one, with -1 where its part is not known."
        )
    return labels


def _last_column(data: bytes) -> NDArray[np.str_]:
    """Or the one that the header names."""
    data = utf8(data)
    layout = find_layout(data)
    width = len(layout.pattern.rstrip("e"))
    heads = [i for i, name in enumerate(layout.header or ()) if _NAMES.fullmatch(name.strip())]
    if not heads and (layout.header or width % 3 != 1):  # more columns are normals and colours
        raise InputError("The table has no part labels. Add them as a column named `label`.")
    column, found = heads[0] if heads else width - 1, []
    for rows in table.Body(layout).read(data):
        present = rows.end - rows.first > column
        fields = rows.first[present] + column
        numbers = rows.kinds[fields] < EMPTY
        labels = np.empty(len(fields), object)
        labels[numbers] = named(rows.values[fields[numbers]], {})
        labels[~numbers] = [_word(rows.text(field)) for field in fields[~numbers]]
        found.append(np.full(len(rows), "", object))
        found[-1][present] = labels
    return np.concatenate(found).astype(str)


def _word(cell: str) -> str:
    """Empty for NA and the like."""
    return "" if spelled(cell)[1] == EMPTY else unicodedata.normalize("NFC", cell.strip())
