"""The time of an answer, as a share of the published model's arithmetic on the same core.

    python benchmarks/speed.py

The yardstick is one 1316 x 1316 x 1316 float32 product: the published model's 2.28 G multiply-adds,
and so a floor for its time. Every input is new to the service. Run it on an idle machine. The exit
code is 1 if a target is missed.
"""

import os

# Before NumPy loads: one thread, and the kernels that OpenBLAS itself picks for this CPU.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import http.client
import io
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from anypose.model import load
from anypose.model.geometry.summary import measure
from anypose.model.samples import SAMPLES, sample_mesh
from anypose.service.engine import Engine
from anypose.service.metrics import Timings
from anypose.service.settings import Settings
from anypose.service.upload import Upload

ANYPOSE = [sys.executable, "-m", "anypose.service"]
CLIENTS = 8
RNG = np.random.default_rng(0)


def clouds(count: int, points: int = 2048) -> list[np.ndarray]:
    """Generated shapes, each sampled, stretched and turned anew."""
    meshes, made = [sample_mesh(name) for name in SAMPLES], []
    for index, seed in enumerate(RNG.integers(2**31, size=count)):
        _, (cloud,) = measure(meshes[index % len(meshes)], points, range(seed, seed + 1))
        turn = np.linalg.qr(RNG.normal(size=(3, 3))).Q
        made.append((RNG.permutation(cloud) * RNG.uniform(0.8, 1.2, 3) @ turn).astype("f4"))
    return made


def saved(save: Callable[..., None], cloud: np.ndarray) -> bytes:
    file = io.BytesIO()
    save(file, cloud)
    return file.getvalue()


npy = partial(saved, np.save)
xyz = partial(saved, partial(np.savetxt, fmt="%.6f"))


def form(data: bytes) -> bytes:
    head = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="a.npy"\r\n\r\n'
    return head + data + b"\r\n--edge--\r\n"


def times(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    spans = []
    for item in inputs:
        start = time.perf_counter()
        work(item)
        spans.append(time.perf_counter() - start)
    return spans


def median(work: Callable[[Any], object], inputs: Iterable[Any]) -> float:
    return statistics.median(times(work, inputs))


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port))


def post(
    connection: http.client.HTTPConnection,
    body: bytes,
    route: str = "classify",
    kind: str = "application/octet-stream",
) -> None:
    connection.request("POST", f"/v1/{route}", body, {"Content-Type": kind})
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise RuntimeError(answer)


@contextmanager
def service() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = time.perf_counter()
    command = [*ANYPOSE, "serve", "--port", str(port), "--device", "cpu"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            print(f"| Start of the service, kernels cached | {time.perf_counter() - start:.1f} s |")
            yield port
        finally:
            process.terminate()


def latencies(port: int) -> bool:
    model, matrix = load(device="cpu"), RNG.random((1316, 1316), "f4")
    print("\n| Request | Median, ms | Of the product | Target |\n| --- | ---: | ---: | --- |")
    met = True

    def row(name: str, work: Callable[[Any], object], inputs: list[Any], target: int = 0) -> None:
        nonlocal met
        products, spans = [], []
        for turn in range(5):  # in turns, so that both meet the same machine
            products += times(lambda _: matrix @ matrix, range(3))
            spans += times(work, inputs[turn::5])
        product, seconds = statistics.median(products), statistics.median(spans)
        verdict = f"1/{target}: {'met' if seconds * target <= product else 'MISSED'}" * (target > 0)
        met &= seconds * target <= product
        print(f"| {name} | {1e3 * seconds:.2f} | 1/{product / seconds:.1f} | {verdict} |")

    row("The product itself", lambda _: matrix @ matrix, [None] * 9)
    row("In process: classify, 2,048 points", model.classify, clouds(500), target=10)
    row("In process: embed, 2,048 points", model.embed, clouds(500))
    row("In process: 100,000 points", model.classify, clouds(20, 100_000))
    row("In process: 1,000,000 points", model.classify, clouds(5, 1_000_000))
    with connect(port) as connection:
        send = partial(post, connection)
        row("HTTP: classify, 2,048 points, raw NPY", send, [*map(npy, clouds(500))], target=8)
        row("HTTP: embed", partial(send, route="embed"), [*map(npy, clouds(500))])
        multipart = partial(send, kind="multipart/form-data; boundary=edge")
        row("HTTP: as a multipart form", multipart, [form(npy(c)) for c in clouds(300)])
        row("HTTP: as XYZ text", send, [*map(xyz, clouds(100))])
        row(
            "HTTP: as JSON",
            send,
            [json.dumps({"points": c.tolist()}).encode() for c in clouds(100)],
        )
        row("HTTP: 1,000,000 points, raw NPY", send, [*map(npy, clouds(5, 1_000_000))])
    return met


def under_load(port: int) -> None:
    bodies = [*map(npy, clouds(3000))]

    def client(share: list[bytes]) -> list[float]:
        with connect(port) as connection:
            return times(partial(post, connection), share)

    def rate(work: Callable[[], object]) -> float:
        return len(bodies) / median(lambda _: work(), range(1))

    with Engine(Settings(device="cpu")) as engine, ThreadPoolExecutor(CLIENTS) as pool:
        analyse = partial(engine.analyse, model=engine.model(None, "classify"), views=1)
        jobs = [partial(analyse, Upload(body), timings=Timings()) for body in bodies]
        direct = rate(lambda: [f.result() for f in [engine.submit(0, job) for job in jobs]])
        served = rate(lambda: [*pool.map(client, (bodies[i::CLIENTS] for i in range(CLIENTS)))])
        print("\n| Under load | Result |\n| --- | --- |")
        print(
            f"| The engine in process, {engine.settings.workers} workers | {direct:.0f} a second |"
        )
        print(f"| HTTP, {CLIENTS} clients | {served:.0f} a second, {served / direct:.0%} of that |")

        quiet = np.quantile(client(bodies[:1000]), 0.99)
        large, busy = pool.submit(client, [xyz(clouds(1, 350_000)[0]) * 10]), []
        while not large.done():
            busy += client(bodies[:50])
        large.result()
        loaded = np.quantile(busy, 0.99)
        print(
            f"| 99th percentile of small requests beside a 100 MB XYZ | {1e3 * loaded:.1f} ms, "
            f"{loaded / quiet:.1f} times that without |"
        )


def command_line() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for index, cloud in enumerate(clouds(2000)):
            np.save(Path(folder, str(index)), cloud)
        for name, path in (("one file", Path(folder, "0.npy")), ("2,000 files", folder)):
            command = [*ANYPOSE, "classify", "--device", "cpu", path]
            run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
            print(f"| `anypose classify`, {name} | {median(run, [command] * 3):.1f} s |")


def main() -> bool:
    with Engine(Settings(device="cpu")) as engine:
        engine.warm_up()  # fills the kernels' cache
    print("| Command | Time |\n| --- | ---: |")
    command_line()
    with service() as port:
        met = latencies(port)
        under_load(port)
    return met


if __name__ == "__main__":
    sys.exit(not main())
