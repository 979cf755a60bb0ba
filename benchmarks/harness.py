"""What the service's benchmarks share. Import it before NumPy."""

import os

# Before NumPy loads: one thread, and the kernels that OpenBLAS itself picks for this CPU.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")

import asyncio
import http.client
import io
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import uvloop

from anypose.model.geometry.summary import measure
from anypose.model.samples import sample_mesh

ANYPOSE = [sys.executable, "-m", "anypose.service"]
FORM = "multipart/form-data; boundary=edge"
RNG = np.random.default_rng(0)


def clouds(count: int, points: int = 2048) -> list[np.ndarray]:
    """Generated shapes, each sampled, stretched and turned anew."""
    meshes, made = [sample_mesh(name) for name in ("chair", "table", "bottle", "lamp")], []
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


def ply(cloud: np.ndarray) -> bytes:
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    head = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(cloud)}\n{properties}"
    return f"{head}end_header\n".encode() + cloud.astype("<f4").tobytes()


def form(*files: bytes, **fields: bytes) -> bytes:
    head = '--edge\r\nContent-Disposition: form-data; name="{}"; filename="a"\r\n\r\n'
    named = [*(("file", data) for data in files), *fields.items()]
    return (
        b"".join(head.format(name).encode() + data + b"\r\n" for name, data in named)
        + b"--edge--\r\n"
    )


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
    method: str = "POST",
    allowed: Iterable[int] = (200, 201),
) -> int:
    kind = FORM if body.startswith(b"--edge") else "application/octet-stream"
    connection.request(method, f"/v1/{route}", body, {"Content-Type": kind})
    response = connection.getresponse()
    answer = response.read()
    if response.status not in allowed:
        raise RuntimeError(answer)
    return response.status


def rate(port: int, bodies: list[bytes], clients: int = 8) -> float:
    """Requests a second. The clients share the service's cores, so they are bare sockets."""

    async def client(share: list[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for body in share:
            kind = FORM if body.startswith(b"--edge") else "application/octet-stream"
            head = f"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nContent-Type: {kind}\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            answer = await reader.readexactly(int(reply.split(b"content-length:")[1].split()[0]))
            if not reply.startswith(b"http/1.1 200"):
                raise RuntimeError(answer)
        writer.close()

    async def everyone() -> None:
        await asyncio.gather(*(client(bodies[first::clients]) for first in range(clients)))

    return len(bodies) / median(lambda _: uvloop.run(everyone()), range(1))


class Service(NamedTuple):
    port: int
    pid: int
    seconds: float  # until it listened


@contextmanager
def service(
    command: Iterable[str] = (*ANYPOSE, "serve", "--device=cpu"), **variables: str
) -> Iterator[Service]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start, quiet = time.perf_counter(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen(
            [*command, f"--port={port}"],
            env=os.environ | {"ANYPOSE_DATA_DIR": data} | variables,
            process_group=0,
            **quiet,
        ) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(OSError), connect(port) as connection:
                    connection.request("GET", "/readyz")
                    if connection.getresponse().status == 200:
                        break
                time.sleep(0.02)
            yield Service(port, process.pid, time.perf_counter() - start)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Table:
    """Prints Markdown, and remembers whether a target was missed."""

    met = True

    def __init__(self, *columns: str) -> None:
        print(f"\n| {' | '.join(columns)} | Target |\n|{' --- |' * (len(columns) + 1)}")

    def row(self, *cells: str, target: str = "", met: bool = True) -> None:
        Table.met &= bool(met)
        verdict = target and f"{target}: {'met' if met else 'MISSED'}"
        print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
