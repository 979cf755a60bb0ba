"""`anypose sample`."""

from pathlib import Path
from typing import Annotated

import typer

from ...model.errors import InputError
from ...model.printing import printable
from .common import reporting_errors


def sample(
    names: Annotated[
        list[str] | None, typer.Argument(help="Default: chair. --list shows the others.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A folder or, for one, a file.")] = None,
    listed: Annotated[bool, typer.Option("--list", help="Only say which there are.")] = False,
) -> None:
    """Write generated files to try. It never replaces a file."""
    from ...model.sample_files import SAMPLE_FILES
    from ...model.samples import SAMPLES, binary_stl, sample_mesh

    if listed:
        for name, each in SAMPLE_FILES.items():
            print(f"{name}\t{each.about}")
        return
    names, place = names or ["chair"], out or Path()
    with reporting_errors():
        if unknown := [name for name in names if name not in SAMPLE_FILES]:
            raise InputError(f"There is no sample {unknown[0]!r}. Try: {', '.join(SAMPLE_FILES)}.")
        if len(names) > 1:
            place.mkdir(parents=True, exist_ok=True)
        for name in names:
            each = SAMPLE_FILES[name]
            path = place / each.file if place.is_dir() else place
            data = binary_stl(sample_mesh(name)) if name in SAMPLES else each.data()  # undivided
            with path.open("xb") as file:
                file.write(data)
            print(printable(str(path)))


COMMANDS = (sample,)
