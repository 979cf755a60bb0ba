"""`anypose compare` and `duplicates`. They need no server."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...model.errors import InputError
from ...model.outputs import Outputs
from ...model.printing import printable
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..engine import forking
from .common import Force, progress_bar, reporting_errors, takes_shapes

if TYPE_CHECKING:
    from ...model.comparison import Output
    from ...model.matching.scales import Ruler

_Units = Annotated[Unit | None, typer.Option(help="The unit of files that state none.")]
_AllowScale = Annotated[
    bool, typer.Option(help="A copy of any size is `scaled`, not only one in other units.")
]
_TOLERANCE = "Such as 0.1mm. A bare number is in --units, or else"
_DEFAULT = "The default allows for facets and for a scan's noise."
_REGIONS = 8  # that are printed


@takes_shapes
def compare(
    source: Annotated[Path, typer.Argument(help="The shape to move, such as a scan.")],
    target: Annotated[Path, typer.Argument(help="The shape to lay it on.")],
    tolerance: Annotated[
        str | None, typer.Option(help=f"{_TOLERANCE} the target's units. {_DEFAULT}")
    ] = None,
    allow_scale: _AllowScale = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the aligned source, coloured, as PLY or GLB.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write a report with pictures here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line.")] = False,
    deviations: Annotated[bool, typer.Option(help="Put each sample's distance in it.")] = False,
    force: Force = False,
    *,
    reading: ReadOptions,
) -> None:
    """Lay one shape on another from any pose, and say whether and where they differ."""
    forking.start()
    from ...model.matching.scales import Ruler, read_tolerance
    from ..engine.dispatcher import outcome
    from ..engine.tasks.comparing import Compare, Report
    from .files import local_engine, report, upload_of

    def usable(path: Path, result: Any) -> Any:
        if isinstance(result, InputError):
            report(path, result, as_json)
            raise typer.Exit(1)
        return result

    outputs = Outputs("compare", force)
    with reporting_errors(), local_engine() as dispatcher:
        length, paths = read_tolerance(tolerance, reading.units), _paths(out, html, source, target)
        outputs.check(out, html)
        limits = dispatcher.engine.limits
        moved, fixed = (usable(p, upload_of(p, reading, limits)) for p in (source, target))
        task = Compare(moved, fixed, length, allow_scale, deviations)
        names = source.name, target.name
        result = outcome(dispatcher.submit(Report(task, (*paths,), names, reading.units)))
        in_source = isinstance(result, InputError) and str(result).startswith("In `source`")
        body, units, files = usable(source if in_source else target, result)
        for path, file in zip(paths.values(), files, strict=True):
            outputs.write(path, file)
    if as_json:
        print(json.dumps({"file": str(source), **body}))
    else:
        ruler = Ruler.of(body["units"] or body["assumed_units"], units)
        print("\n".join(map(printable, _lines(body, ruler))))


def _paths(out: Path | None, html: Path | None, *inputs: Path) -> dict[Output, Path]:
    """The files to write, by their formats."""
    paths: dict[Output, Path] = {"html": html} if html else {}
    if out:
        if (suffix := out.suffix.lower()) not in (".ply", ".glb"):
            raise InputError(f"--out must end in .ply or .glb, and {out} does not.")
        paths["ply" if suffix == ".ply" else "glb"] = out
    for path in paths.values():
        if [each.resolve() for each in (*inputs, *paths.values())].count(path.resolve()) > 1:
            raise InputError(f"{path} is named twice. Give each output a name of its own.")
    return paths


def _lines(body: dict[str, Any], ruler: Ruler) -> Iterator[str]:
    def line(label: str, text: str) -> str:
        return f"{label:<11}{text}"

    yield body["verdict"]
    if body["reason"]:
        yield line("because", body["reason"])
    if body["assumed_units"]:
        yield line("units", f"{body['assumed_units']} assumed, for a file that states none")
    yield line("scale", f"{body['scale']:.6g}" + ", mirrored" * body["reflected"])
    yield line("tolerance", ruler.length(body["tolerance"]))
    yield line("rmse", ruler.length(body["rmse"]))
    yield line("similarity", f"{body['similarity']:.2f}")
    if body["overlap"]:
        yield line("overlap", f"the target also shows {body['overlap']:.0%} of the source")
    for name, spread in body["deviations"].items():
        share = f"{body['coverage'][name]:.1%} on the other"
        place = ", ".join(f"{value:.8g}" for value in spread["worst"])
        place = ruler.place(spread["worst"]) if name == "target" else f"({place}) in its file"
        yield line(name, f"{share}; at most {ruler.length(spread['max'])} off, at {place}")
    signed = body["signed"]
    low, middle, high = (ruler.signed(signed["percentiles"][p]) for p in ("p5", "p50", "p95"))
    yield line("signed", f"median {middle}; 90% of it from {low} to {high}")
    for region in body["regions"][:_REGIONS]:
        figures = ruler.signed(region["depth"]), ruler.area(region["area"])
        yield line(
            region["change"], "{} over {}, at ".format(*figures) + ruler.place(region["centre"])
        )
    if (more := len(body["regions"]) - _REGIONS) > 0:
        yield line("", f"and {more} smaller regions")
    for kind in ("added", "removed", "moved", "changed") if "components" in body else ():
        for each in body["components"][kind]:
            yield line("component", f"{kind}: {each['count']} x {each['name']}")
    for label, row in zip(("transform", "", "", ""), body["transform"], strict=True):
        yield line(label, " ".join(f"{value:>17.10g}" for value in row))


def duplicates(
    folder: Annotated[Path, typer.Argument(help="Searched at any depth.")],
    tolerance: Annotated[
        str | None, typer.Option(help=f"{_TOLERANCE} millimetres. {_DEFAULT}")
    ] = None,
    units: _Units = None,
    allow_scale: _AllowScale = True,
    components: Annotated[
        bool, typer.Option("--components", help="Assemblies' components take part, as FILE#NAME.")
    ] = False,
    csv: Annotated[Path | None, typer.Option(help="Also write the groups here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page with pictures here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line for each group.")] = False,
    force: Force = False,
) -> None:
    """Group the same, mirrored and scaled parts of a folder. A second run resumes the first."""
    forking.start()
    from ...model.matching.duplicates.grouping import Criteria
    from .. import reports
    from ..collections.duplicates import find_duplicates, pictures
    from .files import local_engine
    from .part_folder import PartFolder

    outputs = Outputs("duplicates", force)
    with reporting_errors(), local_engine() as dispatcher:
        criteria = Criteria(tolerance, units or "mm", allow_scale)
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name the folder that holds the parts.")
        outputs.check(csv, html)
        with closing(PartFolder(folder, units, dispatcher.engine.limits)) as parts:
            if components:
                with progress_bar("Finding components") as progress:
                    parts.add_components(dispatcher, progress)
            with progress_bar("Comparing") as progress:
                groups, count = find_duplicates(dispatcher, parts, criteria, progress)
            lines = map(json.dumps, groups)
            for line in lines if as_json else map(printable, reports.as_table(groups)):
                print(line)
            print(reports.summary(groups, count), file=sys.stderr)
            if csv:
                outputs.write(csv, reports.as_csv(groups).encode(errors="replace"))
            if html:
                draw = pictures(dispatcher, parts.input, reports.PICTURE_SIZE)
                page = reports.as_html(groups, count, draw, str(folder))
                outputs.write(html, page.encode(errors="replace"))
    raise typer.Exit(parts.any_failed)


COMMANDS = (compare, duplicates)
