"""Comparing and finding duplicates in process: `anypose.model.compare` and `find_duplicates`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..folders import files_in, is_shape
from ..runtime.resources import cpu_count
from ..shape import Unit
from ..sources import Source, as_shape
from . import comparing
from .duplicates.descriptors import Key
from .duplicates.grouping import Criteria, Outcome, group, judge
from .surfaces.surface import Surface

_HELD = 64  # surfaces kept in memory


def compare(
    source: Source,
    target: Source,
    tolerance: float | None = None,
    allow_scale: bool = False,
    deviations: bool = False,
    **reading: Any,
) -> dict[str, Any]:
    """The body that POST /v1/compare returns. The rest of the options are `ReadOptions`."""
    source, target = (Surface.of(as_shape(each, **reading)) for each in (source, target))
    return comparing.compare(source, target, tolerance, allow_scale).answer(deviations)


def find_duplicates(
    shapes: str | os.PathLike[str] | Iterable[Source] | Mapping[str, Source],
    tolerance: float | None = None,
    units: Unit | None = None,
    allow_scale: bool = True,
) -> list[dict[str, Any]]:
    """The groups that `anypose duplicates --json` prints, found on all cores.

    The shapes are a folder, a mapping from names, or a list of paths or of other sources, which
    are named by their places in it.
    """
    sources, criteria = _named(shapes), Criteria(tolerance, units or "mm", allow_scale)

    @lru_cache(_HELD)
    def surface(name: str) -> Surface:
        try:
            return Surface.of(as_shape(sources[name], units=units))
        except InputError as error:
            raise type(error)(f"In {name}: {error}") from error

    with ThreadPoolExecutor(cpu_count()) as pool:

        def judge_all(pairs: list[tuple[str, str]]) -> Iterator[Outcome]:
            return pool.map(lambda pair: judge(surface(pair[0]), surface(pair[1]), criteria), pairs)

        keys = dict(zip(sources, pool.map(lambda n: Key.of(surface(n)), sources), strict=True))
        return [each.answer() for each in group(keys, judge_all, criteria)]


def _named(shapes: Any) -> Mapping[str, Source]:
    if isinstance(shapes, Mapping):
        return shapes
    if isinstance(shapes, str | os.PathLike):
        files = filter(is_shape, files_in(Path(shapes)))
        return {path.relative_to(shapes).as_posix(): path for path in files}
    return {
        str(each if isinstance(each, str | os.PathLike) else index): each
        for index, each in enumerate(shapes)
    }
