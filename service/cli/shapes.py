"""`anypose classify`, `embed` and `sample`. They need no server."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ...model.errors import InputError
from ...model.resources import Device
from ..errors import problem_of
from .common import (
    AsJson,
    complain,
    find_files,
    printable,
    reporting_errors,
    settings_with,
    work_through,
)

if TYPE_CHECKING:
    from ...model.answers import Analysis

_Paths = Annotated[list[Path], typer.Argument(help="Files, or folders to search at any depth.")]
_Model = Annotated[str | None, typer.Option(help="A bundle's folder, or a shipped one's name.")]
_Device = Annotated[Device | None, typer.Option(help="Default: auto.")]
_Format = Annotated[str | None, typer.Option(help="Overrides the files' names and signatures.")]
_Units = Annotated[str | None, typer.Option(help="The unit of files that state none, such as mm.")]
_Views = Annotated[int, typer.Option(min=1, help="Samplings to average over.")]
_Body = dict[str, Any]


def classify(
    paths: _Paths,
    as_json: AsJson = False,
    top_k: Annotated[int, typer.Option(min=1, help="Predictions in each JSON line.")] = 5,
    model: _Model = None,
    device: _Device = None,
    format: _Format = None,
    units: _Units = None,
    views: _Views = 1,
) -> None:
    """Name the object in each file: its path, label and score, parted by tabs."""

    def line(body: _Body) -> str:
        best = body["predictions"][0]
        return f"{best['label']}\t{best['score']:.3f}" + "\tunfamiliar" * body["unfamiliar"]

    options = {"model": model, "device": device, "format": format, "units": units, "views": views}
    _answer(
        paths, "classify", lambda a: a.classification(top_k), None if as_json else line, **options
    )


def embed(
    paths: _Paths,
    as_json: AsJson = False,
    model: _Model = None,
    device: _Device = None,
    format: _Format = None,
    units: _Units = None,
    views: _Views = 1,
) -> None:
    """Embed each file: its path, a tab, and a unit vector."""

    def line(body: _Body) -> str:
        return " ".join(f"{value:.6f}" for value in body["embedding"])

    options = {"model": model, "device": device, "format": format, "units": units, "views": views}
    _answer(paths, "embed", lambda a: a.embedding(), None if as_json else line, **options)


def _answer(
    paths: list[Path],
    task: str,
    answer: "Callable[[Analysis], _Body]",
    line: Callable[[_Body], str] | None,
    **options: Any,
) -> None:
    from ..engine import Engine
    from ..metrics import Timings

    model, device, views = options.pop("model"), options.pop("device"), options.pop("views")
    failed = False
    with reporting_errors():
        files = find_files(paths)
        settings = settings_with(model=model and [model], device=device)
        with Engine(settings, inline_bytes=sys.maxsize) as engine:
            chosen = engine.model(None, task)
            results = work_through(
                engine,
                files,
                lambda u: answer(engine.analyse(u, chosen, views, Timings())),
                **options,
            )
            for path, result in results:
                if isinstance(result, InputError):
                    failed = True
                    complain(f"{path}: {result}")
                    if line is None:
                        print(json.dumps({"file": str(path), "error": problem_of(result)}))
                elif line is None:
                    print(json.dumps({"file": str(path), **result}))
                else:
                    print(f"{printable(str(path))}\t{line(result)}")
    raise typer.Exit(failed)


def sample(
    name: Annotated[Literal["chair", "table", "bottle", "lamp"], typer.Argument()] = "chair",
    out: Annotated[Path | None, typer.Option(help="Default: NAME.stl, here.")] = None,
) -> None:
    """Write a generated shape to try, as STL. It never replaces a file."""
    from ...model.samples import binary_stl, sample_mesh

    path = out or Path(f"{name}.stl")
    with reporting_errors(), path.open("xb") as file:
        file.write(binary_stl(sample_mesh(name)))
    print(path)


COMMANDS = (classify, embed, sample)
