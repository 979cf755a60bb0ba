"""`anypose detect`. It needs no server."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ...model.outputs import Outputs
from ...model.printing import printable
from ...model.runtime.resources import Device
from ...model.sources import ReadOptions
from .common import AsJson, Force, complain, reporting_errors, takes_shapes


@takes_shapes
def detect(
    scan: Annotated[Path, typer.Argument(help="A depth image, a point cloud or a mesh.")],
    out: Annotated[Path | None, typer.Option(help="A folder for a PLY file of each.")] = None,
    force: Force = False,
    as_json: AsJson = False,
    top_k: Annotated[int, typer.Option(min=1, help="Predictions for each, in JSON.")] = 5,
    model: Annotated[str | None, typer.Option(help="A classifier's folder or name.")] = None,
    device: Annotated[Device | None, typer.Option(help="Default: auto.")] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Find the objects in a scan: each one's index, label, score and points, parted by tabs."""
    from ..engine.tasks.detecting import CutOutObjects, Detect
    from .files import local_engine, work_through

    with reporting_errors(), local_engine(model=model and [model], device=device) as dispatcher:
        bundle = dispatcher.engine.bundles.find(None, "classify")
        task: Any = partial(CutOutObjects if out else Detect, model=bundle, top_k=top_k)
        ((_, body),) = work_through(dispatcher, [scan], reading, task, as_json)
        if body is None:
            raise typer.Exit(1)
        if out:
            body, files = body
            paths = [out / f"{scan.name}.object{index}.ply" for index in range(len(files))]
            outputs = Outputs("detect", force)
            outputs.check(*paths)
            for path, file in zip(paths, files, strict=True):
                outputs.write(path, file)
    if as_json:
        print(json.dumps({"file": str(scan), **body}))
        return
    for index, found in enumerate(body["objects"]):
        best = found["predictions"][0]
        cells = [index, printable(best["label"]), f"{best['score']:.3f}", found["points"]]
        print(*cells, *["unfamiliar"] * found["unfamiliar"], sep="\t")
    if not body["objects"]:
        complain(f"{scan}: No object was found.")


COMMANDS = (detect,)
