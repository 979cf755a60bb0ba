"""`anypose compare` and `duplicates`. They need no server."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...model.errors import InputError
from ...model.shape import Unit
from .common import complain, printable, reporting_errors, settings_with, work_through

if TYPE_CHECKING:
    from ..engine.engine import Engine

_Units = Annotated[Unit | None, typer.Option(help="The unit of files that state none.")]
_AllowScale = Annotated[
    bool, typer.Option(help="A copy of any size is `scaled`, not only one in other units.")
]
_DEFAULT = "The default allows for tessellation and for a scan's noise."


def compare(
    source: Annotated[Path, typer.Argument(help="The shape to move, such as a scan.")],
    target: Annotated[Path, typer.Argument(help="The shape to lay it on.")],
    tolerance: Annotated[
        float | None, typer.Option(help=f"In the target's units. {_DEFAULT}")
    ] = None,
    allow_scale: _AllowScale = False,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line.")] = False,
    deviations: Annotated[bool, typer.Option(help="Put each sample's distance in it.")] = False,
    format: Annotated[str | None, typer.Option(help="Overrides the files' names.")] = None,
    units: _Units = None,
) -> None:
    """Lay one shape on another from any pose: same, mirrored, scaled, partial or different."""
    from ...model import matching
    from ..errors import problem_of
    from ..metrics import Timings

    surfaces = []
    with reporting_errors(), _engine() as engine:
        results = work_through(
            engine,
            [source, target],
            lambda upload: engine.read(upload, matching.Surface.of, Timings()),
            format=format,
            units=units,
        )
        for path, result in results:
            if isinstance(result, InputError):
                complain(f"{path}: {result}")
                if as_json:
                    print(json.dumps({"file": str(path), "error": problem_of(result)}))
                raise typer.Exit(1)
            surfaces.append(result)
        found = matching.compare(surfaces[0], surfaces[1], tolerance, allow_scale)
    body = found.answer(deviations)
    print(json.dumps({"file": str(source), **body}) if as_json else "\n".join(_lines(body)))


def _engine() -> "Engine":
    from ..engine.engine import Engine

    return Engine(settings_with(device="cpu"), sys.maxsize, task="compare")  # no model does that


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
) -> None:
    """Group the same, mirrored and scaled parts of a folder. A second run resumes the first."""
    from ...model.matching.comparing import check_tolerance
    from .. import reports
    from .part_folder import Library

    with reporting_errors():
        check_tolerance(tolerance)
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Name the folder that holds the parts.")
        with (
            _engine() as engine,
            Library(engine, folder, units) as library,
        ):
            groups = library.duplicates(tolerance, allow_scale)
            if as_json:
                sys.stdout.writelines(json.dumps(group) + "\n" for group in reports.as_json(groups))
            else:
                sys.stdout.writelines(printable(line) + "\n" for line in reports.as_table(groups))
            print(reports.summary(groups, len(library.keys)), file=sys.stderr)
            if csv:
                csv.write_bytes(reports.as_csv(groups).encode(errors="replace"))
            if html:
                page = reports.as_html(groups, len(library.keys), library.fetch, str(folder))
                html.write_bytes(page.encode(errors="replace"))
    raise typer.Exit(library.failed)


COMMANDS = (compare, duplicates)
