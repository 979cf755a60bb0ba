"""The command that finds a collection's shapes in a scan."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ...model.errors import InputError
from ...model.printing import printable
from ...model.sources import ReadOptions
from .common import AsJson, complain, takes_shapes
from .files import report
from .remote import Name, Url, connected


@takes_shapes
def locate(
    scan: Annotated[Path, typer.Argument(help="A depth image or a cloud.")],
    name: Name,
    url: Url = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", help="A shape to look for. Default: all.")
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(
            help="The least probability to show. Default: 0.5, if some shape is 85% sure."
        ),
    ] = None,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Find stored shapes in a scan: id, score, and the three rows of each one's pose."""
    with connected(url) as client:
        try:
            body = client.locate(name, scan, ids, min_score=min_score, **reading._asdict())
        except InputError as error:
            report(scan, error, as_json)
            raise typer.Exit(1) from error
    if as_json:
        print(json.dumps({"file": str(scan), **body}))
        return
    for found in body["instances"]:
        rows = (" ".join(f"{number:.9g}" for number in row) for row in found["transform"][:3])
        print(printable(found["id"]), f"{found['score']:.3f}", *rows, sep="\t")
    for note in body["notes"]:
        complain(note)
    if not body["instances"]:
        complain(f"None of the {body['searched']:,} shapes looked for is in {scan}.")


COMMANDS = (locate,)
