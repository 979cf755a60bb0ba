"""`anypose classify`, `segment`, `embed` and `sample`. They need no server."""

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from ...model.errors import InputError
from ...model.runtime.resources import Device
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
_Answer = tuple[_Body, bytes | None]  # and a file to keep


class _Options(NamedTuple):
    model: str | None
    device: Device | None
    format: str | None
    units: str | None
    views: int


def classify(
    paths: _Paths,
    as_json: AsJson = False,
    top_k: Annotated[int, typer.Option(min=1, help="Predictions in each JSON line.")] = 5,
    explain: Annotated[bool, typer.Option(help="Add saliency to each JSON line.")] = False,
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

    options = _Options(model, device, format, units, views)
    shown = None if as_json else line
    _answer(paths, "classify", partial(_classification, top_k), shown, options, explain)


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

    options = _Options(model, device, format, units, views)
    _answer(paths, "embed", _embedding, None if as_json else line, options)


def segment(
    paths: _Paths,
    as_json: AsJson = False,
    category: Annotated[str | None, typer.Option(help="Overrides the model's choice.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for coloured copies.")] = None,
    output: Annotated[Literal["ply", "glb", "png"], typer.Option(help="Their format.")] = "ply",
    model: _Model = None,
    device: _Device = None,
    format: _Format = None,
    units: _Units = None,
    views: _Views = 1,
) -> None:
    """Find the parts in each file: its path, category and each part's share, parted by tabs."""

    def line(body: _Body) -> str:
        shares = zip(body["parts"], body["shares"], strict=True)
        found = ", ".join(f"{part} {share:.0%}" for part, share in shares if share)
        return f"{body['category']}\t{found}" + "\tunfamiliar" * body["unfamiliar"]

    places = [path.absolute() if path.is_dir() else path.absolute().parent for path in paths]
    root = os.path.commonpath(map(os.path.normpath, places))

    def keep(path: Path, coloured: bytes) -> None:
        copy = Path(out or "", f"{os.path.relpath(path, root)}.parts.{output}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(coloured)

    options = _Options(model, device, format, units, views)
    shown = None if as_json else line
    answer = partial(_segmentation, category, output if out else None)
    _answer(paths, "segment", answer, shown, options, True, keep)


def _classification(top_k: int, analysis: "Analysis") -> _Answer:
    return analysis.classification(top_k), None


def _embedding(analysis: "Analysis") -> _Answer:
    return analysis.embedding(), None


def _segmentation(category: str | None, output: Any, analysis: "Analysis") -> _Answer:
    from ...model.render.painting import paint

    name, parts = analysis.parts(category)
    return analysis.describe(name, parts), paint(parts, output) if output else None


def _answer(
    paths: list[Path],
    task: str,
    answer: "Callable[[Analysis], _Answer]",
    line: Callable[[_Body], str] | None,
    options: _Options,
    whole: bool = False,
    keep: Callable[[Path, bytes], None] | None = None,
) -> None:
    from ..engine.engine import Engine
    from ..engine.tasks import Question
    from ..metrics import Timings

    model, device, format, units, views = options
    failed = False
    with reporting_errors():
        files = find_files(paths)
        settings = settings_with(model=model and [model], device=device)
        with Engine(settings, inline_bytes=sys.maxsize, task=task) as engine:
            chosen = engine.model(model and next(iter(engine.models)), task)
            question = Question(answer, views, whole)
            work = partial(engine.answer, model=chosen, question=question, timings=Timings())
            for path, result in work_through(engine, files, work, format=format, units=units):
                if isinstance(result, InputError):
                    failed = True
                    complain(f"{path}: {result}")
                    if line is None:
                        print(json.dumps({"file": str(path), "error": problem_of(result)}))
                    continue
                body, file = result
                if keep and file:
                    keep(path, file)
                if line is None:
                    print(json.dumps({"file": str(path), **body}))
                else:
                    print(f"{printable(str(path))}\t{line(body)}")
    raise typer.Exit(failed)


def sample(
    name: Annotated[
        Literal["chair", "table", "bottle", "lamp", "cup", "airplane"], typer.Argument()
    ] = "chair",
    out: Annotated[Path | None, typer.Option(help="Default: NAME.stl, here.")] = None,
) -> None:
    """Write a generated shape to try, as STL. It never replaces a file."""
    from ...model.samples import binary_stl, sample_mesh

    path = out or Path(f"{name}.stl")
    with reporting_errors(), path.open("xb") as file:
        file.write(binary_stl(sample_mesh(name)))
    print(path)


COMMANDS = (classify, segment, embed, sample)
