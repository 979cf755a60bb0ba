"""`anypose components`. It needs no server."""

import json
import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...model.outputs import Outputs
from ...model.printing import printable
from ...model.sources import ReadOptions
from .common import AsJson, Force, find_files, reporting_errors, takes_shapes


@takes_shapes
def components(
    paths: Annotated[list[Path], typer.Argument(help="Files, or folders to search at any depth.")],
    as_json: AsJson = False,
    csv: Annotated[Path | None, typer.Option(help="Write the bill of materials here.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for a file of each component.")] = None,
    output: Annotated[Literal["ply", "stl"], typer.Option(help="Their format.")] = "ply",
    force: Force = False,
    *,
    reading: ReadOptions,
) -> None:
    """List each file's distinct components: path, count, name and size, parted by tabs."""
    from ..bills import bills_as_csv
    from ..engine.tasks.components import ExtractComponents
    from .files import local_engine, work_through

    outputs, bills, failed = Outputs("components", force), {}, False
    task = partial(ExtractComponents, output=output if out else None)
    with reporting_errors(), local_engine() as dispatcher:
        outputs.check(csv)
        files = find_files(paths)
        root = os.path.commonpath([os.path.normpath(path.absolute().parent) for path in files])
        for path, result in work_through(dispatcher, files, reading, task, as_json):
            if result is None:
                failed = True
                continue
            bill, meshes = result
            bills[str(path)] = bill
            entries, stem = bill["components"], os.path.relpath(path, root)
            copies = {
                Path(out or "", f"{stem}.{number}_{_file_name(entry['name'])}.{output}"): mesh
                for number, (entry, mesh) in enumerate(zip(entries, meshes, strict=False), 1)
            }
            outputs.check(*copies)
            for copy, mesh in copies.items():
                outputs.write(copy, mesh)
            if as_json:
                print(json.dumps({"file": str(path), **bill}))
            for entry in [] if as_json else entries:
                size = f"{entry['size']:.4g} {bill['shape']['units'] or ''}".strip()
                print(printable(str(path)), entry["count"], entry["name"], size, sep="\t")
        if csv:
            outputs.write(csv, bills_as_csv(bills).encode(errors="replace"))
    raise typer.Exit(failed)


def _file_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)[:40]


COMMANDS = (components,)
