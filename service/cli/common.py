"""What the commands share: errors, settings and options."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from ...model.errors import AnyposeError, InputError
from ...model.printing import printable
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="One JSON line for each file.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that this did not write.")]

_READING = {
    "format": (str, "Overrides the files' names and signatures."),
    "units": (Unit, "The unit of files that state none."),
    "intrinsics": (str, "Of depth images: fx,fy,cx,cy in pixels."),
    "depth_unit": (float, "Of depth images: the metres in one step. Default: 0.001."),
    "viewpoint": (str, "Of scans: x,y,z of the sensor."),
}


def takes_shapes(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of its keyword `reading`, a `ReadOptions`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        with reporting_errors():
            reading = ReadOptions.of(**{name: given.pop(name) for name in _READING})
        command(**given, reading=reading)

    parameters = [p for p in signature(command).parameters.values() if p.name != "reading"]
    for name, (kind, help) in _READING.items():
        annotation: Any = Annotated[kind | None, typer.Option(help=help)]  # type: ignore[operator]
        parameters.append(
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    return with_parameters(with_options, parameters)


def with_parameters(command: Any, parameters: list[Parameter]) -> Callable[..., None]:
    command.__signature__ = signature(command).replace(parameters=parameters)
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the command with one line and exit code 2 on a fault that the user can put right."""
    try:
        yield
    except BrokenPipeError:
        raise
    except ValidationError as error:
        complain("; ".join(f"{cause['loc'][0]}: {cause['msg']}" for cause in error.errors()))
        raise typer.Exit(2) from error
    except (AnyposeError, OSError) as error:
        complain(str(error))
        raise typer.Exit(2) from error


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Call it with what is done and the total. It shows only on a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total or None)


def find_files(paths: Sequence[Path]) -> list[Path]:
    """Files as given. Of folders, at any depth, the files of a known suffix that are not hidden."""
    from ...model.folders import files_in, is_shape
    from ...model.formats import FORMATS

    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in files_in(path) if is_shape(file)]
        if not inside:
            raise InputError(f"{path} holds no files of a known format: {', '.join(FORMATS)}.")
        found += inside
    return found


def complain(message: str) -> None:
    print(f"anypose: {printable(message)}", file=sys.stderr)


def settings_with(**options: Any) -> Settings:
    """The environment's settings, under the options that were given."""
    return Settings(**{name: value for name, value in options.items() if value not in (None, [])})
