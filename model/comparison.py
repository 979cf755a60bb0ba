"""Comparing and finding duplicates in process: `anypose.model.compare` and `find_duplicates`."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NotRequired, get_args

from . import matching
from .assemblies import Changes, compare_components, find_components, labels
from .errors import InputError
from .folders import files_in, is_shape
from .limits import Limits
from .matching import Findings, Inspection, Surface
from .matching.duplicates.descriptors import Key
from .matching.duplicates.grouping import Criteria, Group, Outcome, group, judge
from .matching.scales import Length, check_share, read_tolerance, unit_factor
from .render.inspection import ColourMap
from .render.inspection_report import report
from .responses import response
from .runtime.resources import cpu_count
from .shape import Shape, Unit
from .sources import Source, as_shape

Output = Literal["ply", "glb", "html"]

_HELD = 64  # surfaces kept in memory
_DRAWN_IN_MM = ("step", "stp", "iges", "igs")  # formats that are read in metres


@response
class Compared(Findings):
    """Lengths are in the target's units."""

    components: NotRequired[Changes]
    """If both are assemblies."""


def compare(
    source: Source,
    target: Source,
    tolerance: float | str | None = None,
    allow_scale: bool = False,
    deviations: bool = False,
    output: Output | Literal["json"] = "json",
    **reading: Any,
) -> Any:
    """The body that POST /v1/compare returns, or with `output`, a file's bytes.

    The rest of the options are `ReadOptions`.
    """
    if output not in ("json", *get_args(Output)):
        raise InputError(f"output must be json, ply, glb or html, not {output!r}.")
    length = read_tolerance(tolerance, reading.get("units"))
    moved, fixed = (as_shape(each, **reading) for each in (source, target))
    pair = (Surface.of(moved), moved), (Surface.of(fixed), fixed)
    inspection, body = examine(*pair, length, allow_scale, deviations, Limits())
    if output == "json":
        return body
    names = _name(source, "source"), _name(target, "target")
    units = reading.get("units") or shown_units(fixed)
    return output_files(inspection, body, [output], names, units)[0]


def examine(
    source: tuple[Surface, Shape | None],
    target: tuple[Surface, Shape | None],
    tolerance: Length | None,
    allow_scale: bool,
    deviations: bool,
    limits: Limits,
) -> tuple[Inspection, Compared]:
    """Each of the two has its shape, unless only a stored sample is left of it."""
    (moved, moved_shape), (fixed, fixed_shape) = source, target
    unit = fixed.units or unit_factor(moved, fixed)[1]
    check_share(tolerance, fixed, unit)
    inspection = Inspection.of(matching.compare(moved, fixed, tolerance, allow_scale))
    body = Compared(**inspection.answer(deviations))
    if moved_shape and fixed_shape:
        length, found = tolerance and tolerance.to(unit or "mm"), inspection.comparison
        if changes := compare_components(moved_shape, fixed_shape, found, limits, length):
            body["components"] = changes
    return inspection, body


def shown_units(target: Shape | None) -> Unit | None:
    """The unit in which a person expects the lengths, if that is not the shape's own."""
    return "mm" if target and target.format in _DRAWN_IN_MM else None


def output_files(
    inspection: Inspection,
    body: Compared,
    outputs: Sequence[Output],
    names: tuple[str, str],
    units: Unit | None,
) -> list[bytes]:
    if not outputs:
        return []
    colours = ColourMap(inspection)
    return [
        report(colours, body, names, units) if output == "html" else colours.file(output)
        for output in outputs
    ]


def find_duplicates(
    shapes: str | os.PathLike[str] | Iterable[Source] | Mapping[str, Source],
    tolerance: float | str | None = None,
    units: Unit | None = None,
    allow_scale: bool = True,
    components: bool = False,
) -> list[Group]:
    """The groups that `anypose duplicates --json` prints, found on all cores.

    The shapes are a folder, a mapping from names, or a list of paths or of other sources, which
    are named by their places in it. With `components`, those of assemblies take part too.
    """
    sources, criteria = dict(named(shapes)), Criteria(tolerance, units or "mm", allow_scale)

    def of_shape(derive: Callable[[Shape], Any], name: str) -> Any:
        try:
            return derive(as_shape(sources[name], units=units))
        except InputError as error:
            raise type(error)(f"In {name}: {error}") from error

    surface = lru_cache(_HELD)(partial(of_shape, Surface.of))
    with ThreadPoolExecutor(cpu_count()) as pool:
        wholes = list(sources) if components else []
        found = pool.map(partial(of_shape, partial(find_components, limits=Limits())), wholes)
        for name, items in zip(wholes, found, strict=True):
            names = labels(name, (item.name for item in items), sources)
            sources.update(zip(names, (item.shape for item in items), strict=True))

        def judge_all(pairs: list[tuple[str, str]]) -> Iterator[Outcome]:
            return pool.map(lambda pair: judge(surface(pair[0]), surface(pair[1]), criteria), pairs)

        keys = dict(zip(sources, pool.map(lambda n: Key.of(surface(n)), sources), strict=True))
        return group(keys, judge_all, criteria)


def _name(source: Any, otherwise: str) -> str:
    return Path(source).name if isinstance(source, str | os.PathLike) else otherwise


def named(shapes: Any) -> Mapping[str, Source]:
    if isinstance(shapes, Mapping):
        return shapes
    if isinstance(shapes, str | os.PathLike):
        files = filter(is_shape, files_in(Path(shapes)))
        return {path.relative_to(shapes).as_posix(): path for path in files}
    return {
        str(each if isinstance(each, str | os.PathLike) else index): each
        for index, each in enumerate(shapes)
    }
