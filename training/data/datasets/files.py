"""Examples from shape files. Each is read once, and a sample of it is cached."""

import json
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rich.progress import track
from scipy.spatial import KDTree

from ....model import formats
from ....model.errors import InputError
from ....model.formats import labels
from ....model.geometry.cleaning import drop_far
from ....model.geometry.kernel import Doubles, Floats
from ....model.geometry.patches import even_sample
from ....model.geometry.settings import GeometrySettings
from ....model.geometry.summary import measure
from ....model.geometry.surface import sample_faces, triangle_areas
from ....model.limits import Limits
from ....model.runtime.resources import cpu_count
from ....model.shape import Shape
from ...console import console
from .cache import cached
from .dataset import Example
from .splitting import outline

_KEPT = 4096  # twice what a view draws, so that two views are two samplings
_MOST_PARTS = 256


class Entry(NamedTuple):
    path: Path
    name: str
    category: str
    labels: Path | None = None  # a file with a part number on each line, or `path` itself


def sample_files(entries: Sequence[Entry]) -> tuple[list[Example], tuple[str, ...]]:
    """The examples, and a line for each file that cannot be one."""
    with ThreadPoolExecutor(cpu_count()) as pool:
        attempts: Iterable[Example | str] = pool.map(_attempt, entries)
        results = list(track(attempts, "Reading", len(entries), console=console, transient=True))
    return (
        [result for result in results if isinstance(result, Example)],
        tuple(result for result in results if isinstance(result, str)),
    )


def _attempt(entry: Entry) -> Example | str:
    sources = [entry.path, *filter(None, [entry.labels])]
    try:
        contents = cached(sources, "sample", partial(_write, entry))
    except InputError as error:
        return f"{entry.name}: {error}"
    except (FileNotFoundError, PermissionError) as error:
        if Path(error.filename) not in sources:
            raise
        return f"{entry.name}: The file cannot be opened: {error.strerror}."
    with contents.open("rb") as file:
        facts = json.loads(file.readline())
    parts = {code: name for code, name in enumerate(facts["parts"]) if name}
    read = partial(_read, contents)
    return Example(
        entry.name, entry.category, read, parts, facts["unit"], np.array(facts["outline"])
    )


def _read(path: Path) -> Floats:
    with path.open("rb") as file:
        file.readline()
        return np.load(file)


def _write(entry: Entry, out: BinaryIO) -> None:
    Limits().check("upload_bytes", entry.path.stat().st_size)
    data = entry.path.read_bytes()
    shape = formats.read(data, name=entry.path.name)
    _, (points,) = measure(shape, _KEPT)
    clean = even_sample(points, GeometrySettings()).source  # refuses what serving would
    rows = np.random.default_rng(0).permutation(len(points))[:_KEPT]
    rows = rows[np.isin(points[rows, 0], drop_far(points[rows].T.copy())[0])]
    table, names = points[rows] - clean.mean(axis=1), np.array([])
    if entry.labels:
        names, codes = np.unique(_parts(entry, data, shape, points)[rows], return_inverse=True)
        if not any(names) or len(names) > _MOST_PARTS:
            raise InputError(f"It needs 1 to {_MOST_PARTS} different part labels.")
        table = np.column_stack([table, codes])
    facts = {
        "parts": names.tolist(),
        "unit": shape.units,
        "outline": outline(table[:, :3]).tolist(),
    }
    out.write(json.dumps(facts).encode() + b"\n")
    np.save(out, table.astype(np.float32))


def _parts(entry: Entry, data: bytes, shape: Shape, points: Doubles) -> NDArray[np.str_]:
    """The part of each of the `points` that `measure` gave."""
    assert entry.labels
    if entry.labels == entry.path:
        on_faces, names = labels.read_labels(data, shape)
    else:
        try:
            values = np.loadtxt(entry.labels, encoding="utf-8-sig", ndmin=1).ravel()
        except ValueError as error:
            raise InputError(f"{entry.labels.name} needs a number on each line.") from error
        on_faces = shape.faces is not None and len(values) != len(shape.points)
        names = labels.matched(labels.named(values, {}), shape, on_faces)
    if shape.faces is None:
        return names
    if on_faces:
        return names[sample_faces(triangle_areas(shape.points, shape.faces), _KEPT)[0]]
    return names[KDTree(shape.points).query(points)[1]]
