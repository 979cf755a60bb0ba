"""`anypose compare` and `duplicates`. They need no server."""

import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from ...model.errors import InputError
from ...model.outputs import Outputs
from ...model.printing import printable
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..engine import forking
from .common import Force, progress_bar, reporting_errors, takes_shapes

_Units = Annotated[Unit | None, typer.Option(help="The unit of files that state none.")]
_AllowScale = Annotated[
    bool, typer.Option(help="A copy of any size is `scaled`, not only one in other units.")
]
_DEFAULT = "The default allows for tessellation and for a scan's noise."


@takes_shapes
def compare(
    source: Annotated[Path, typer.Argument(help="The shape to move, such as a scan.")],
    target: Annotated[Path, typer.Argument(help="The shape to lay it on.")],
    tolerance: Annotated[
        float | None, typer.Option(help=f"In the target's units. {_DEFAULT}")
    ] = None,
    allow_scale: _AllowScale = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line.")] = False,
    deviations: Annotated[bool, typer.Option(help="Put each sample's distance in it.")] = False,
    *,
    reading: ReadOptions,
) -> None:
    """Lay one shape on another from any pose: same, mirrored, scaled, partial or different."""
    forking.start()
    from ...model.matching.comparing import check_tolerance
    from ..engine.dispatcher import outcome
    from ..engine.tasks.comparing import Compare
    from .files import local_engine, report, upload_of

    def usable(path: Path, result: Any) -> Any:
        if isinstance(result, InputError):
            report(path, result, as_json)
            raise typer.Exit(1)
        return result

    with reporting_errors(), local_engine() as dispatcher:
        check_tolerance(tolerance)
        limits = dispatcher.engine.limits
        moved, fixed = (usable(p, upload_of(p, reading, limits)) for p in (source, target))
        body = outcome(dispatcher.submit(Compare(moved, fixed, tolerance, allow_scale, deviations)))
        body = usable(target if str(body).startswith("In `target`") else source, body)
    print(json.dumps({"file": str(source), **body}) if as_json else "\n".join(_lines(body)))


def _lines(body: dict[str, Any]) -> Iterator[str]:
    def length(value: float) -> str:
        return f"{value:.3g} {body['units'] or ''}".strip()

    yield body["verdict"]
    if body["assumed_units"]:
        yield f"{'units':<11}{body['assumed_units']} assumed, for the file that states none"
    yield f"{'scale':<11}{body['scale']:.6g}" + ", mirrored" * body["reflected"]
    yield f"{'tolerance':<11}{length(body['tolerance'])}"
    yield f"{'rmse':<11}{length(body['rmse'])}"
    for name, spread in body["deviations"].items():
        place = ", ".join(f"{value:.8g}" for value in spread["worst"])
        share = f"{body['coverage'][name]:.1%} on the other"
        yield f"{name:<11}{share}; at most {length(spread['max'])} off, at ({place})"
    for label, row in zip(("transform", "", "", ""), body["transform"], strict=True):
        yield f"{label:<11}" + " ".join(f"{value:>17.10g}" for value in row)


def duplicates(
    folder: Annotated[Path, typer.Argument(help="Searched at any depth.")],
    tolerance: Annotated[
        float | None, typer.Option(help=f"In --units, or else millimetres. {_DEFAULT}")
    ] = None,
    units: _Units = None,
    allow_scale: _AllowScale = True,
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
            with progress_bar("Comparing") as progress:
                groups, count = find_duplicates(dispatcher, parts, criteria, progress)
            lines = (json.dumps(group.answer()) for group in groups)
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
