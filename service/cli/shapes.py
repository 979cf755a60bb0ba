"""`anypose classify`, `segment`, `embed` and `orient`. They need no server."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...model.outputs import OutputError, Outputs
from ...model.printing import printable
from ...model.runtime.resources import Device
from ...model.sources import ReadOptions
from ..engine import forking
from .common import AsJson, Force, complain, find_files, reporting_errors, takes_shapes

_Paths = Annotated[list[Path], typer.Argument(help="Files, or folders to search at any depth.")]
_Model = Annotated[str | None, typer.Option(help="A bundle's folder, or a shipped one's name.")]
_Device = Annotated[Device | None, typer.Option(help="Default: auto.")]
_Views = Annotated[int, typer.Option(min=1, help="Samplings to average over.")]
_Body = dict[str, Any]


@takes_shapes
def classify(
    paths: _Paths,
    as_json: AsJson = False,
    top_k: Annotated[int, typer.Option(min=1, help="Predictions in each JSON line.")] = 5,
    explain: Annotated[bool, typer.Option(help="Add saliency to each JSON line.")] = False,
    label: Annotated[
        list[str] | None,
        typer.Option(help="A name to choose among; repeat it. The model must know words."),
    ] = None,
    model: _Model = None,
    device: _Device = None,
    views: _Views = 1,
    *,
    reading: ReadOptions,
) -> None:
    """Name the object in each file: its path, label and score, parted by tabs."""
    _start_workers(paths)
    from ..engine.tasks.shapes import Classify

    def fields(body: _Body) -> list[str]:
        best = body["predictions"][0]
        return [best["label"], f"{best['score']:.3f}"]

    task = partial(Classify, views=views, top_k=top_k, explain=explain, labels=tuple(label or ()))
    ability = "words" if label else "classify"
    _answer(paths, reading, ability, model, device, task, None if as_json else fields)


@takes_shapes
def embed(
    paths: _Paths,
    as_json: AsJson = False,
    model: _Model = None,
    device: _Device = None,
    views: _Views = 1,
    *,
    reading: ReadOptions,
) -> None:
    """Embed each file: its path, a tab, and a unit vector."""
    _start_workers(paths)
    from ..engine.tasks.shapes import Embed

    def fields(body: _Body) -> list[str]:
        return [" ".join(f"{value:.6f}" for value in body["embedding"])]

    task = partial(Embed, views=views)
    _answer(paths, reading, "embed", model, device, task, None if as_json else fields)


@takes_shapes
def segment(
    paths: _Paths,
    as_json: AsJson = False,
    category: Annotated[str | None, typer.Option(help="Overrides the model's choice.")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for coloured copies.")] = None,
    output: Annotated[Literal["ply", "glb", "png"], typer.Option(help="Their format.")] = "ply",
    force: Force = False,
    model: _Model = None,
    device: _Device = None,
    views: _Views = 1,
    *,
    reading: ReadOptions,
) -> None:
    """Find the parts in each file: its path, category and each part's share, parted by tabs."""
    _start_workers(paths)
    from ..engine.tasks.shapes import Paint, Segment

    def fields(body: _Body) -> list[str]:
        shares = zip(body["parts"], body["shares"], strict=True)
        return [body["category"], ", ".join(f"{part} {s:.0%}" for part, s in shares if s)]

    keep = _keeper(paths, out, f"parts.{output}", Outputs("segment", force)) if out else None
    kind: Any = partial(Paint, output=output) if out else Segment
    task = partial(kind, views=views, category=category)
    _answer(paths, reading, "segment", model, device, task, None if as_json else fields, keep)


@takes_shapes
def orient(
    paths: _Paths,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(help="A folder for upright copies.")] = None,
    output: Annotated[
        Literal["ply", "glb", "stl", "png"], typer.Option(help="Their format.")
    ] = "ply",
    force: Force = False,
    model: _Model = None,
    device: _Device = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find the way up in each file: its path, that direction and a score, parted by tabs."""
    _start_workers(paths)
    from ..engine.tasks.shapes import Orient, Stand

    def fields(body: _Body) -> list[str]:
        up = " ".join(f"{value:z.4f}" for value in body["transform"][2][:3])
        return [up, f"{body['score']:.3f}"]

    keep = _keeper(paths, out, f"upright.{output}", Outputs("orient", force)) if out else None
    task: Any = partial(Stand, output=output) if out else Orient
    _answer(paths, reading, "orient", model, device, task, None if as_json else fields, keep)


def _keeper(
    paths: list[Path], out: Path, suffix: str, outputs: Outputs
) -> Callable[[Path, bytes], None]:
    """It writes an input's copy under `out`, in the folders that part it from the others."""
    places = [path.absolute() if path.is_dir() else path.absolute().parent for path in paths]
    root = os.path.commonpath(map(os.path.normpath, places))
    return lambda path, data: outputs.write(out / f"{os.path.relpath(path, root)}.{suffix}", data)


def _start_workers(paths: list[Path]) -> None:
    """They load while this process does. One file may need none."""
    if len(paths) > 1 or paths[0].is_dir():
        forking.start()


def _answer(
    paths: list[Path],
    reading: ReadOptions,
    ability: str,
    model: str | None,
    device: Device | None,
    task: Callable[..., Any],
    fields: Callable[[_Body], list[str]] | None,
    keep: Callable[[Path, bytes], None] | None = None,
) -> None:
    """With `keep`, the task gives a file beside each answer."""
    from .files import local_engine, work_through

    failed = False
    with reporting_errors(), local_engine(model=model and [model], device=device) as dispatcher:
        bundles = dispatcher.engine.bundles
        task = partial(task, model=bundles.find(model and next(iter(bundles)), ability))
        for path, body in work_through(dispatcher, find_files(paths), reading, task, not fields):
            if body is None:
                failed = True
                continue
            if keep:
                body, file = body
                try:
                    keep(path, file)
                except OutputError as error:
                    failed = True
                    complain(str(error))
            if fields:
                cells = [str(path), *fields(body), *["unfamiliar"] * body.get("unfamiliar", False)]
                print("\t".join(map(printable, cells)))
            else:
                print(json.dumps({"file": str(path), **body}))
    raise typer.Exit(failed)


COMMANDS = (classify, segment, embed, orient)
