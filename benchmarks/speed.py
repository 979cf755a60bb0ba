"""Every feature's time, in process, over HTTP and on the command line, on small and large inputs.

    python benchmarks/speed.py

The yardstick is one 1316 x 1316 x 1316 float32 product: the published model's 2.28 G multiply-adds,
and so a floor for its time. Every input is new to the service. Run it on an idle machine. The exit
code is 1 if a target is missed.
"""

from harness import (
    ANYPOSE,
    RNG,
    Table,
    clouds,
    connect,
    form,
    median,
    npy,
    post,
    service,
    times,
    xyz,
)

# isort: split
import json
import os
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anypose.model import formats, load

MATRIX = RNG.random((1316, 1316), "f4")
LARGE = 1_000_000
Work = Callable[[Any], object]


def in_turns(inputs: list[Any], *works: Work) -> list[float]:
    """The median time of each, taken in turns so that all meet the same machine."""
    spans: list[list[float]] = [[] for _ in works]
    for turn in range(5):
        for work, found in zip(works, spans, strict=True):
            found += times(work, range(3) if work is product else inputs[turn::5])
    return [statistics.median(found) for found in spans]


def product(_: object) -> None:
    MATRIX @ MATRIX


def against_the_product(port: int) -> None:
    model, table = load(device="cpu"), Table("2,048 points", "Median, ms", "Of the product")

    def row(name: str, work: Work, inputs: list[Any], target: int = 0) -> None:
        yardstick, seconds = in_turns(inputs, product, work)
        cells = name, f"{1e3 * seconds:.2f}", f"1/{yardstick / seconds:.1f}"
        table.row(*cells, target=f"1/{target}" * (target > 0), met=seconds * target <= yardstick)

    row("In process: classify", model.classify, clouds(500), target=10)
    with connect(port) as connection:
        send = partial(post, connection)
        row("HTTP: classify, raw NPY", send, [*map(npy, clouds(1000))], target=12)
        row("as a multipart form", send, [form(npy(cloud)) for cloud in clouds(300)])
        batch = partial(send, route="batch/classify")  # which never takes the engine's shortcut
        row("as a form, through a worker", batch, [form(npy(cloud)) for cloud in clouds(300)])
        row("as XYZ text", send, [*map(xyz, clouds(100))])
        row("as JSON", send, [json.dumps({"points": c.tolist()}).encode() for c in clouds(100)])


def segmentation() -> None:
    model, table = load(device="cpu"), Table("Segmentation, in process", "Result")
    classifying, seconds = in_turns(clouds(300), model.classify, model.segment)
    result = f"{1e3 * seconds:.2f} ms, {seconds / classifying:.1f} classifications"
    table.row("2,048 points", result, target="3", met=seconds <= 3 * classifying)
    for count in (LARGE // 10, LARGE, 4 * LARGE):
        files = [*map(npy, clouds(3, count))]
        more = median(model.segment, files) - median(formats.read, files)
        tracemalloc.start()
        model.segment(files[0])
        result = (
            f"{more:.2f} s more than reading; {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        )
        tracemalloc.stop()
        aimed = count == LARGE
        table.row(f"{count:,} points", result, target="1 s" * aimed, met=more <= 1 or not aimed)


def routes(port: int) -> None:
    table = Table("Route", "2,048 points, ms", "1,000,000 points, ms")
    sizes = [clouds(40), clouds(3, LARGE)]
    with connect(port) as connection:

        def row(
            route: str, body: Callable[[np.ndarray], bytes] = npy, method: str = "POST"
        ) -> None:
            def send(item: tuple[int, bytes]) -> None:
                post(connection, item[1], route.format(id=f"{len(item[1])}-{item[0]}"), method)

            spans = [median(send, [*enumerate(map(body, each))]) for each in sizes]
            table.row(f"`{route}`", *(f"{1e3 * span:,.1f}" for span in spans))

        for route in ("classify", "classify?explain=true", "embed", "segment", "preview"):
            row(route)
        for output in ("ply", "glb", "png"):
            row(f"segment?output={output}")
        row("batch/classify", lambda cloud: form(*[npy(cloud)] * 8))
        row("compare", lambda cloud: form(source=npy(np.roll(cloud, 1, axis=1)), target=npy(cloud)))
        row("collections/c/shapes/{id}", method="PUT")
        row("collections/c/search")
        row("collections/c/search?verify=true")


def commands(port: int) -> None:
    table = Table(
        "Command", "One small file, s", "One of 1,000,000 points, s", "200 small files, s"
    )
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("small", "large", "many")]
        for folder, shapes in zip(folders, (clouds(1), clouds(1, LARGE), clouds(200)), strict=True):
            folder.mkdir()
            for index, cloud in enumerate(shapes):
                np.save(folder / str(index), cloud)
        variables = os.environ | {"ANYPOSE_DEVICE": "cpu", "XDG_CACHE_HOME": scratch}
        run = partial(subprocess.run, check=True, capture_output=True, env=variables)
        remote = ["--collection=c", f"--url=http://127.0.0.1:{port}"]
        for name in ("classify", "embed", "segment", "duplicates", "ingest", "search", "compare"):
            options = {"ingest": [*remote, "--replace"], "search": remote}.get(name, [])
            files = {"search": 1, "compare": 2}.get(name)
            paths = (
                [[f / "0.npy"] * files for f in folders[:2]] if files else [[f] for f in folders]
            )
            spans = times(run, [[*ANYPOSE, name, *each, *options] for each in paths])
            table.row(f"`{name}`", *[*(f"{span:.1f}" for span in spans), ""][:3])


def main() -> None:
    table = Table("Start of the service", "Seconds")
    with tempfile.TemporaryDirectory() as empty, service(NUMBA_CACHE_DIR=empty) as first:
        table.row("The first", f"{first.seconds:.1f}", target="30", met=first.seconds <= 30)
    with service():
        pass  # fills the kernels' usual cache
    with service() as (port, _, seconds):
        table.row("With the kernels cached", f"{seconds:.1f}", target="3", met=seconds <= 3)
        against_the_product(port)
        segmentation()
        routes(port)
        commands(port)


if __name__ == "__main__":
    main()
    sys.exit(not Table.met)
