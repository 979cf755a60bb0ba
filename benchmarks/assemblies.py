"""Assemblies: their bills of materials, finding where a part is used, and what storing costs.

    python benchmarks/assemblies.py bills FILE...           # GLB, 3MF or STEP; needs lxml, networkx
    python benchmarks/assemblies.py search PARTS FILE...    # a folder of STL parts, and assemblies
    python benchmarks/assemblies.py scale PARTS
    python benchmarks/assemblies.py single PARTS BASELINE   # an older release, for PYTHONPATH

The exit code is 1 if a target is missed.
"""

import sys
from pathlib import Path

from harness import RNG, Table, connect, post, service, times

sys.path += [str(Path(__file__).parent.parent / each) for each in ("tests", "tests/model/formats")]

import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import numpy as np
import typer
from components import moved, scene
from scipy.spatial.transform import Rotation
from writers import mesh_object, model_xml, package, stl

from anypose.model.assemblies import components, find_components
from anypose.model.limits import Limits
from anypose.model.sources import as_shape
from anypose.service.client import Client

app = typer.Typer(help=__doc__, add_completion=False)
Placements = list[tuple[str, np.ndarray, np.ndarray]]  # a name, triangles and a matrix


@app.command()
def bills(files: list[Path]) -> None:
    """Names and counts, against trimesh's scene graph or a STEP's own product tree."""
    table = Table("File", "Components", "Placements", "Agrees")
    for file in files:
        ours = Counter({each["name"]: each["count"] for each in components(file)["components"]})
        theirs = _products(file) if file.suffix.lower() in (".stp", ".step") else _instances(file)
        # trimesh gives its own names to objects that have none.
        same = ours == theirs or (
            "body 1" in ours and sorted(ours.values()) == sorted(theirs.values())
        )
        cells = file.name, str(len(ours)), str(ours.total()), "yes" if same else "no"
        table.row(*cells, target="yes", met=same)


def _instances(file: Path) -> Counter[str]:
    import trimesh

    graph = trimesh.load_scene(
        file, merge_primitives=True, ignore_broken=True, skip_materials=True
    ).graph
    return Counter(graph[node][1] for node in graph.nodes_geometry)


def _products(file: Path) -> Counter[str]:
    rows = dict(re.findall(r"#(\d+)\s*=\s*([^;]*);", file.read_text().replace("\n", "")))

    def links(number: str) -> list[str]:
        return re.findall(r"#(\d+)", re.sub(r"'[^']*'", "", rows[number]))

    uses = [links(number) for number, row in rows.items() if row.startswith("NEXT_ASSEMBLY_USAGE")]

    def leaves(product: str) -> list[str]:
        within = [leaf for parent, child in uses if parent == product for leaf in leaves(child)]
        return within or [rows[links(links(product)[0])[0]].split("'")[3]]

    return Counter(leaves(({parent for parent, _ in uses} - {child for _, child in uses}).pop()))


@app.command()
def search(parts: Path, files: list[Path], assemblies: int = 30) -> None:
    """Whether a verified search with each component, turned, finds its assembly and its count."""
    library = _triangles(parts)
    single = [
        name
        for name, mesh in library.items()
        if not find_components(as_shape(_stl(mesh)), Limits())
    ]
    wanted: dict[str, dict[str, int]] = {}  # by query, the count in each assembly
    queries = dict(library)
    with _client() as (client, _):
        for name, mesh in library.items():
            client.put("c", name, _stl(mesh))
        for file in files:
            client.put("c", file.name, file)
            for number, item in enumerate(find_components(as_shape(file), Limits())):
                queries[f"{file.name} {number}"] = item.shape.points[item.shape.faces]
                wanted[f"{file.name} {number}"] = {file.name: item.count}
        for number in range(assemblies):
            names = RNG.choice(single, RNG.integers(3, 7), replace=False)
            counts = dict(zip(names, RNG.integers(1, 7, len(names)).tolist(), strict=True))
            placed = _laid_out([(name, library[name]) for name in Counter(counts).elements()])
            for format, write in _WRITERS.items():
                client.put("c", f"{number}.{format}", write(placed))
                for name, count in counts.items():
                    wanted.setdefault(name, {})[f"{number}.{format}"] = count
        found: dict[str, list[bool]] = {}
        for name, holders in wanted.items():
            query = _stl(moved(queries[name], _pose(RNG.normal(0, 1, 3) * np.ptp(queries[name]))))
            hits = client.search("c", query, k=10 + len(holders), verify=True)["results"]
            counted = {hit["id"]: (hit.get("component") or {}).get("count") for hit in hits}
            for holder, count in holders.items():
                kind = re.sub(r"^\d+\.", "generated, as ", holder)
                found.setdefault(kind, []).append(counted.get(holder) == count)
                if counted.get(holder) != count:
                    print(f"{name} in {holder}: {counted.get(holder)} for {count}", file=sys.stderr)
    table = Table("Assemblies", "Components found, with the right count")
    for kind, right in found.items():
        share = 0.97 if kind.startswith("generated") else 1
        cells = kind, f"{sum(right)} of {len(right)}"
        table.row(*cells, target=f"{share:.0%}", met=np.mean(right) >= share)


@app.command()
def scale(parts: Path, distinct: int = 300, placements: int = 10_000) -> None:
    """Storing many placements of some components, against one placement of each."""
    meshes = list(_triangles(parts).values())
    kinds = [
        (f"part {n}", meshes[n % len(meshes)] * [1, 1, 1 + n // len(meshes) / 4])
        for n in range(distinct)
    ]
    table = Table("Placements", "Faces", "File, MB", "CPU seconds", "Export, MB")
    figures = []
    for count in (distinct, placements):
        file = scene(_laid_out([kinds[n % distinct] for n in range(count)])).glb()
        with tempfile.TemporaryDirectory() as folder, _client() as (client, pid):
            client.put("warm", "first", scene(_laid_out(kinds[:8])).glb())
            start = _cpu(pid)
            record = client.put("c", "assembly", file)
            seconds = _cpu(pid) - start
            client.export_collection("c", Path(folder, "export"))
            stored = Path(folder, "export").stat().st_size
        figures.append((seconds, stored))
        cells = f"{count:,}", f"{record['shape']['faces']:,}", f"{len(file) / 1e6:.1f}"
        met = (np.divide(figures[-1], figures[0]) <= 1.5).all()
        table.row(
            *cells, f"{seconds:.1f}", f"{stored / 1e6:.1f}", target="within 1.5 times", met=met
        )


@app.command()
def single(parts: Path, baseline: Path) -> None:
    """The median time to store and to search with a single part, each release in turn."""
    files = [_stl(mesh) for mesh in _triangles(parts).values()]
    requests = {"Store": ("shapes/{}", "PUT"), "Search": ("search", "POST")}
    table = Table("Request", "Baseline, ms", "Now, ms")
    with ExitStack() as stack:
        releases = [service(PYTHONPATH=str(baseline)), service()]
        running = [stack.enter_context(each) for each in releases]
        for title, (route, method) in requests.items():
            _await_rest(running[1].port)
            lines, spans = [stack.enter_context(connect(each.port)) for each in running], []
            for number, file in enumerate(files):
                path = f"collections/c/{route.format(number)}"
                spans.append(times(partial(post, body=file, route=path, method=method), lines))
            before, now = 1000 * np.median(spans, axis=0)
            cells = title, f"{before:.1f}", f"{now:.1f}"
            table.row(*cells, target="within 1.1 times", met=now <= 1.1 * before)


@contextmanager
def _client() -> Iterator[tuple[Client, int]]:
    with service() as running, Client(f"http://127.0.0.1:{running.port}") as client:
        yield client, running.pid


def _cpu(pid: int | str) -> float:
    """The seconds that a process and those below it have used."""
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
    below = [c for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(_cpu, below))


def _await_rest(port: int) -> None:
    """After writes, a collection indexes its shapes' partial views in the background."""
    with Client(f"http://127.0.0.1:{port}") as client:
        while any(each["pending"] for each in client.collections()["collections"]):
            time.sleep(0.5)


def _triangles(folder: Path) -> dict[str, np.ndarray]:
    shapes = {path.name: as_shape(path) for path in sorted(folder.rglob("*.[sS][tT][lL]"))}
    return {name: s.points[s.faces] - s.points.mean(axis=0) for name, s in shapes.items()}


def _pose(place: np.ndarray) -> np.ndarray:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.random(rng=RNG).as_matrix(), place
    return matrix


def _laid_out(parts: list[tuple[str, np.ndarray]]) -> Placements:
    """Each turned at random, in a cell of a grid."""
    side = int(np.ceil(len(parts) ** (1 / 3)))
    step = 2 * max(np.linalg.norm(mesh, axis=2).max() for mesh in dict(parts).values())
    cells = np.transpose(np.unravel_index(RNG.permutation(len(parts)), (side,) * 3))
    return [(*part, _pose(cell * step)) for part, cell in zip(parts, cells, strict=True)]


def _stl(triangles: np.ndarray) -> bytes:
    return stl(triangles.reshape(-1, 3), np.arange(triangles.size // 3).reshape(-1, 3))


def _3mf(placed: Placements) -> bytes:
    meshes = {name: mesh for name, mesh, _ in placed}
    objects = items = ""
    for number, (name, mesh) in enumerate(meshes.items(), 1):
        points, faces = np.unique(mesh.reshape(-1, 3).round(5), axis=0, return_inverse=True)
        objects += mesh_object(points, faces.reshape(-1, 3), f'id="{number}" name="{name}"')
    for name, _, matrix in placed:
        numbers = " ".join(f"{value:.7g}" for value in matrix[:3].T.ravel())
        items += f'<item objectid="{list(meshes).index(name) + 1}" transform="{numbers}"/>'
    return package(model_xml(objects, items))


_WRITERS = {
    "glb": lambda placed: scene([(n, m / 1000, _in_metres(at)) for n, m, at in placed]).glb(),
    "3mf": _3mf,
    "stl": lambda placed: _stl(np.vstack([moved(mesh, at) for _, mesh, at in placed])),
}


def _in_metres(matrix: np.ndarray) -> np.ndarray:
    return np.diag([1e-3] * 3 + [1]) @ matrix @ np.diag([1e3] * 3 + [1])


if __name__ == "__main__":
    app(standalone_mode=False)
    sys.exit(not Table.met)
