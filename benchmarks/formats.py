"""Time and memory of reading each format, beside the usual library's bare read of the same bytes.

    pip install trimesh pypcd4 pycollada lxml networkx
    python benchmarks/formats.py --sizes 10000 1000000 --formats stl ply xyz
    python benchmarks/formats.py --url http://localhost:8000

A size counts triangles for meshes and points for clouds. Each file is measured in a fresh process.
Peak memory is what reading adds to the file's own bytes; it is measured on Linux, and not with
`--url`. The library's time for binary STL is given twice: bare, and with `trimesh.load` and
`sample` at their defaults.
"""

import argparse
import gzip
import io
import logging
import re
import tempfile
import time
import urllib.request
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anypose.model.formats import read, warm_up
from anypose.model.limits import Limits

Array = NDArray[Any]
LIMITS = Limits(max_upload_bytes=1 << 33)
INTRINSICS = (600.0, 600.0, 320.0, 240.0)


def torus(triangles: int) -> tuple[Array, Array]:
    side = max(round((triangles / 2) ** 0.5), 3)
    u, v = np.indices((side, side)).reshape(2, -1)
    a, b, c, d = (
        (u + i) % side * side + (v + j) % side for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    u, v = u * 2 * np.pi / side, v * 2 * np.pi / side
    radius = 30 + 10 * np.cos(v)
    points = np.stack([radius * np.cos(u), radius * np.sin(u), 10 * np.sin(v)], axis=1)
    return points, np.stack([a, b, c, a, c, d], axis=1).reshape(-1, 3)


def rows(pattern: str, values: Array) -> bytes:
    blocks = np.array_split(values, len(values) // 10_000 + 1)
    return b"".join((pattern * len(b) % tuple(b.ravel().tolist())).encode() for b in blocks)


def write_mesh(path: Path, size: int) -> None:
    import trimesh

    trimesh.Trimesh(*torus(size), process=False).export(path)


def write_text_mesh(path: Path, size: int) -> None:
    points, faces = torus(size)
    xyz = "%.6f %.6f %.6f\n"
    if path.suffix == ".stl":
        facet = "facet normal 0 0 1\n outer loop\n" + f"  vertex {xyz}" * 3 + " endloop\nendfacet\n"
        data = b"solid a\n" + rows(facet, points[faces]) + b"endsolid a\n"
    elif path.suffix == ".obj":
        data = rows(f"v {xyz}", points) + rows("f %d %d %d\n", faces + 1)
    else:
        head = f"OFF\n{len(points)} {len(faces)} 0\n"
        if path.suffix == ".ply":
            head = f"ply\nformat ascii 1.0\nelement vertex {len(points)}\n"
            head += "".join(f"property float {axis}\n" for axis in "xyz")
            head += (
                f"element face {len(faces)}\nproperty list uchar int vertex_indices\nend_header\n"
            )
        data = head.encode() + rows(xyz, points) + rows("3 %d %d %d\n", faces)
    path.write_bytes(data)


def write_3mf(path: Path, size: int) -> None:
    points, faces = torus(size)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "3D/3dmodel.model",
            b'<model xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02">'
            b'<resources><object id="1"><mesh><vertices>'
            + rows('<vertex x="%.6f" y="%.6f" z="%.6f"/>\n', points)
            + b"</vertices><triangles>"
            + rows('<triangle v1="%d" v2="%d" v3="%d"/>\n', faces)
            + b"</triangles></mesh></object></resources>"
            + b'<build><item objectid="1"/></build></model>',
        )


def write_collada(path: Path, size: int) -> None:
    points, faces = torus(size)
    path.write_bytes(
        b'<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">'
        b'<library_geometries><geometry id="g"><mesh><source id="s"><float_array id="a">'
        + rows("%.6f %.6f %.6f\n", points)
        + b'</float_array><technique_common><accessor source="#a" count="%d" stride="3">'
        % len(points)
        + b'<param name="X"/><param name="Y"/><param name="Z"/></accessor></technique_common>'
        b'</source><vertices id="v"><input semantic="POSITION" source="#s"/></vertices>'
        b'<triangles><input semantic="VERTEX" source="#v" offset="0"/><p>'
        + rows("%d %d %d\n", faces)
        + b"</p></triangles></mesh></geometry></library_geometries><library_visual_scenes>"
        b'<visual_scene id="w"><node id="n"><instance_geometry url="#g"/></node></visual_scene>'
        b'</library_visual_scenes><scene><instance_visual_scene url="#w"/></scene></COLLADA>'
    )


def write_packed(path: Path, size: int) -> None:
    inner = path.with_suffix(".ply")
    write_mesh(inner, size)
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(inner.read_bytes(), 1))
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(inner, "a.ply")


def write_cloud(path: Path, size: int, encoding: str = "binary") -> None:
    points = torus(2 * size)[0].astype(np.float32)
    match path.suffix:
        case ".ply":
            import trimesh

            trimesh.PointCloud(points).export(path)
        case ".pcd":
            import pypcd4

            pypcd4.PointCloud.from_xyz_points(points).save(path, pypcd4.Encoding(encoding))
        case ".las" | ".laz":
            import laspy

            file = laspy.create(point_format=3)
            file.header.scales = np.full(3, 1e-4)
            file.xyz = points
            file.write(path)
        case ".e57":
            import pye57

            with pye57.E57(str(path), mode="w") as file:
                axes = zip("XYZ", points.T.astype(float, order="C"), strict=True)
                file.write_scan_raw({f"cartesian{axis}": values for axis, values in axes})
        case ".ptx":
            head = f"{len(points)}\n1\n0 0 0\n".encode() + rows("%d %d %d\n", np.eye(3))
            head += rows("%d %d %d %d\n", np.eye(4))
            path.write_bytes(head + rows("%.6f %.6f %.6f 0.5\n", points))
        case ".bin":
            np.insert(points, 3, 0.5, axis=1).tofile(path)
        case ".png":
            from PIL import Image

            side = round(len(points) ** 0.5)
            steps = (points[:, 0] * 20 + 700).clip(0).astype(np.uint16)  # some have no reading
            Image.fromarray(steps.reshape(side, side)).save(path, compress_level=1)
        case ".npy":
            np.save(path, points)
        case ".npz":
            np.savez_compressed(path, points=points)
        case ".csv":
            path.write_bytes(b"x,y,z\n" + rows("%.6f,%.6f,%.6f\n", points))
        case _:
            path.write_bytes(rows("%.6f %.6f %.6f\n", points))


def bare_read(data: bytes, path: Path) -> object:
    """The library's own read, up to an array of coordinates."""
    stream = io.BytesIO(data)
    match path.suffix:
        case ".pcd":
            import pypcd4

            return pypcd4.PointCloud.from_fileobj(io.BufferedReader(stream)).numpy(("x", "y", "z"))
        case ".las" | ".laz":
            import laspy

            return laspy.read(stream).xyz
        case ".e57":
            import pye57

            with pye57.E57(str(path)) as file:
                return file.read_scan(0, ignore_missing_fields=True)
        case ".npy":
            return np.load(stream)
        case ".npz":
            return np.load(stream)["points"]
        case ".xyz":
            return np.loadtxt(stream)
        case ".ptx":
            return np.loadtxt(stream, skiprows=10, usecols=(0, 1, 2))
        case ".bin":
            return np.frombuffer(data, "<f4").reshape(-1, 4)[:, :3].astype(float)
        case ".png":
            from PIL import Image

            steps, (fx, fy, cx, cy) = np.asarray(Image.open(stream)), INTRINSICS
            v, u = np.nonzero(steps)
            z = steps[v, u] / 1000
            return np.stack([(u - cx) * z / fx, (v - cy) * z / fy, z], axis=1)
        case ".gz":
            return bare_read(gzip.decompress(data), path.with_suffix(".ply"))
        case ".zip":
            return bare_read(zipfile.ZipFile(stream).read("a.ply"), path.with_suffix(".ply"))
        case ".csv":
            return np.loadtxt(stream, delimiter=",", skiprows=1)
    import trimesh

    return trimesh.load_scene(
        stream, path.suffix[1:], resolver={}, skip_materials=True, process=False
    )


def load_and_sample(data: bytes) -> object:
    import trimesh

    mesh: Any = trimesh.load(io.BytesIO(data), file_type="stl")
    return mesh.sample(2048)


# By "format" or "format-variety".
WRITERS: dict[str, Callable[[Path, int], None]] = {
    "stl": write_mesh,
    "stl-ascii": write_text_mesh,
    "ply": write_mesh,
    "ply-ascii": write_text_mesh,
    "ply-cloud": write_cloud,
    "obj": write_text_mesh,
    "off": write_text_mesh,
    "glb": write_mesh,
    "3mf": write_3mf,
    "dae": write_collada,
    "gz": write_packed,
    "zip": write_packed,
    "pcd": write_cloud,
    "pcd-ascii": partial(write_cloud, encoding="ascii"),
    "pcd-compressed": partial(write_cloud, encoding="binary_compressed"),
    **dict.fromkeys(("las", "laz", "e57", "npy", "npz", "xyz", "csv"), write_cloud),
    **dict.fromkeys(("ptx", "bin", "png"), write_cloud),
}


class Result(NamedTuple):
    seconds: float
    peak_megabytes: float
    library: float
    load_and_sample: float


def post(data: bytes, url: str) -> None:
    request = urllib.request.Request(url, data, {"Content-Type": "application/octet-stream"})
    try:
        with urllib.request.urlopen(request) as response:
            response.read()
    except OSError as error:  # such as a file past the service's limits
        raise RuntimeError(str(error)) from None


def best_time(work: Callable[[], object], clock: Callable[[], float]) -> float:
    """The best of up to 20 runs, stopping once they have taken 1.5 seconds."""
    times: list[float] = []
    while len(times) < 20 and sum(times) < 1.5:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def peak_megabytes(work: Callable[[], object]) -> float:
    def status(key: str) -> float:
        return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e3

    try:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except OSError:
        return float("nan")
    before = status("VmRSS")
    work()
    return status("VmHWM") - before


def measure(name: str, path: Path, small: Path, size: int, options: argparse.Namespace) -> Result:
    logging.disable(logging.WARNING)
    data, format = path.read_bytes(), path.suffix[1:]
    clock = time.process_time if options.cpu_time else time.perf_counter
    peak = library = sampled = float("nan")
    work: Callable[[bytes], object]
    if options.url:
        query = f"format={format}&intrinsics={','.join(map(str, INTRINSICS))}"
        work = partial(post, url=f"{options.url.rstrip('/')}/v1/classify?{query}")
        work(small.read_bytes())
    else:
        warm_up()
        work = partial(read, format=format, intrinsics=INTRINSICS, limits=LIMITS)
        work(small.read_bytes())
        peak = peak_megabytes(partial(work, data))
    seconds = best_time(partial(work, data), clock)
    if size <= options.library_up_to:
        bare_read(small.read_bytes(), small)
        library = best_time(partial(bare_read, data, path), clock)
        if name == "stl":
            sampled = best_time(partial(load_and_sample, data), clock)
    return Result(seconds, peak, library, sampled)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS), metavar="F")
    parser.add_argument("--url", help="POST to this service's /v1/classify in place of reading")
    parser.add_argument(
        "--library-up-to",
        type=int,
        default=1_000_000,
        help="the largest size to give the libraries, some of which take 1.5 GB a million",
    )
    parser.add_argument(
        "--cpu-time", action="store_true", help="for a busy machine; not with --url"
    )
    options = parser.parse_args()
    if options.url and options.cpu_time:
        parser.error("--cpu-time would measure only the client")

    def cell(value: float, digits: int) -> str:
        return "" if np.isnan(value) else f"{value:,.{digits}f}"

    print("| Format | Elements | File, MB | Time, ms | Peak, MB | Library, ms | Ratio | Note |")
    print("| --- |" + " ---: |" * 6 + " --- |")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool,
    ):
        for name in options.formats:
            small, path = (Path(folder, f"{stem}.{name.partition('-')[0]}") for stem in "ab")
            WRITERS[name](small, 1000)
            for size in options.sizes:
                WRITERS[name](path, size)
                try:
                    result = pool.submit(measure, name, path, small, size, options).result()
                except RuntimeError as error:
                    print(f"| {name} | {size:,} | | | | | | {error} |", flush=True)
                    continue
                notes = []
                if options.url and result.seconds > 1.3 * result.library + 0.1:
                    notes.append("over 1.3 x library + 100 ms")
                if result.load_and_sample > 0:
                    speed_up = result.load_and_sample / result.seconds
                    notes.append(f"{speed_up:.1f} x as fast as load + sample")
                cells = (
                    *(name, f"{size:,}", cell(path.stat().st_size / 1e6, 1)),
                    *(cell(result.seconds * 1e3, 2), cell(result.peak_megabytes, 0)),
                    *(cell(result.library * 1e3, 2), cell(result.seconds / result.library, 2)),
                    "; ".join(notes),
                )
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
