"""The service under load, on Linux: throughput, a large neighbour, overload, stalls, a long run.

    python benchmarks/load.py [throughput] [neighbour] [overload] [stalls] [long]

Run it on an idle machine. The exit code is 1 if a target is missed.
"""

from harness import RNG, Table, clouds, connect, form, median, npy, post, rate, service, times, xyz

# isort: split
import argparse
import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import uvloop

from anypose.model.samples import binary_stl, sample_mesh
from anypose.service.engine.dispatcher import Dispatcher
from anypose.service.engine.engine import Engine
from anypose.service.engine.tasks.shapes import Classify
from anypose.service.engine.upload import Upload
from anypose.service.settings import Settings


def memory(pid: int) -> float:
    """Megabytes of a process and all below it, with shared pages counted once."""
    own = Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]
    below = [c for f in Path(f"/proc/{pid}/task").glob("*/children") for c in f.read_text().split()]
    return int(own) / 1e3 + sum(memory(int(child)) for child in below)


def throughput(table: Table, port: int) -> None:
    direct, served = [], []
    with Engine(Settings(device="cpu")) as engine:
        engine.warm_up()
        model, dispatcher = engine.bundles.find(None, "classify"), Dispatcher(engine)
        for _ in range(5):
            bodies = [*map(npy, clouds(1000))]
            jobs = [Classify(Upload(body), model) for body in bodies]
            seconds = median(lambda tasks: [*dispatcher.map(tasks)], [jobs])
            direct.append(len(jobs) / seconds)
            served.append(rate(port, bodies))
    inside, outside = np.median(direct), np.median(served)
    table.row(f"The engine in process, {engine.settings.workers} workers", f"{inside:.0f} a second")
    result = f"{outside:.0f} a second, {outside / inside:.0%} of that"
    table.row("HTTP, 8 clients", result, target="75%", met=outside >= 0.75 * inside)


def beside_a_large_file(table: Table, port: int) -> None:
    bodies, quiet, busy = [*map(npy, clouds(1000))], [], []
    with tempfile.NamedTemporaryFile(suffix=".xyz") as large, connect(port) as connection:
        large.write(xyz(clouds(1, 350_000)[0]) * 10)
        large.flush()
        url, send = f"http://127.0.0.1:{port}/v1/classify?format=xyz", partial(post, connection)
        for _ in range(5):
            quiet += times(send, bodies[:400])
            with subprocess.Popen(
                ["curl", "-sf", "--noproxy", "*", "-X", "POST", "-T", large.name, url],
                stdout=subprocess.DEVNULL,
            ) as upload:
                while upload.poll() is None:
                    busy += times(send, [bodies[len(busy) % len(bodies)]])
            if upload.returncode:
                raise RuntimeError("The large file was refused.")
    alone, loaded = np.quantile(quiet, 0.99), np.quantile(busy, 0.99)
    result = f"{1e3 * loaded:.1f} ms, {loaded / alone:.1f} times that without"
    table.row("99th percentile beside a 100 MB XYZ", result, target="3", met=loaded <= 3 * alone)


def overload(table: Table, port: int, pid: int) -> None:
    """Requests of 16 views each, so that one small client can offer ten times the capacity."""
    bodies, route = [*map(npy, clouds(50))], "classify?views=16"
    with connect(port) as connection:
        seconds = median(partial(post, connection, route=route), bodies[:20])
    offered, statuses, sizes = 10 * Settings().workers / seconds, Counter[str](), [memory(pid)]

    async def ask(body: bytes) -> None:
        try:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            head = f"POST /v1/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n".encode() + body)
            statuses[(await reader.readline())[9:12].decode() or "closed"] += 1
            writer.close()
        except OSError as error:
            statuses[type(error).__name__] += 1

    async def flood() -> None:
        start = time.perf_counter()
        async with asyncio.TaskGroup() as group:
            for index in range(int(10 * offered)):
                await asyncio.sleep(start + index / offered - time.perf_counter())
                group.create_task(ask(bodies[index % len(bodies)]))
                if index % 500 == 0:
                    sizes.append(memory(pid))

    uvloop.run(flood())
    counts = ", ".join(f"{count:,} of {status}" for status, count in sorted(statuses.items()))
    result = f"{counts}; {sizes[0]:.0f} MB before, {max(sizes):.0f} MB at most"
    met = statuses.keys() == {"200", "429"} and max(sizes) < 1.5 * sizes[0]
    table.row("Ten times capacity for 10 s", result, target="only 200 and 429", met=met)


def stalls(table: Table, port: int, pid: int) -> None:
    """Clients that declare 1 GiB and send three bytes, or ask for 96 MB and take none of it."""
    bodies, large = [*map(npy, clouds(200))], npy(RNG.random((8_000_000, 3), "f4"))
    heads = {
        f"POST /v1/classify HTTP/1.1\r\nContent-Length: {1 << 30}\r\n\r\nabc": 50,
        "GET /v1/collections/c/files/a HTTP/1.1\r\n\r\n": 50,
        "GET /v1/collections/c/export HTTP/1.1\r\n\r\n": 2,
    }
    with connect(port) as connection, ExitStack() as stack:
        post(connection, large, "collections/c/shapes/a", "PUT")
        before, quiet = memory(pid), median(partial(post, connection), bodies)
        for head, count in heads.items():
            for _ in range(count):
                client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                client.sendall(head.replace("\r\n", "\r\nHost: localhost\r\n", 1).encode())
        time.sleep(3)
        busy, more = median(partial(post, connection), bodies), memory(pid) - before
        start = time.perf_counter()
        os.kill(pid, signal.SIGTERM)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        ending = time.perf_counter() - start
    result = f"Small requests take {busy / quiet:.1f} times as long; {more:.0f} MB more; "
    result += f"SIGTERM ends it in {ending:.0f} s"
    met = 1e6 * more < Settings().queue_bytes and ending < Settings().grace_seconds
    what = "50 stalled uploads, 50 paused downloads and 2 paused exports"
    table.row(what, result, target="within the bounds", met=met)


def long_run(table: Table, port: int, pid: int, count: int) -> None:
    small, mesh = clouds(20, 500), binary_stl(sample_mesh("chair"))
    kinds = [
        (30, lambda cloud: (npy(cloud), "classify")),
        (15, lambda cloud: (form(xyz(cloud)), "embed")),
        (10, lambda cloud: (json.dumps({"points": cloud.tolist()}).encode(), "classify")),
        (10, lambda cloud: (mesh, "segment")),
        (10, lambda cloud: (npy(cloud), "collections/c/search")),
        (2, lambda cloud: (npy(cloud), f"collections/c/shapes/{RNG.integers(50)}", "PUT")),
        (2, lambda cloud: (form(mesh, npy(cloud), b"junk"), "batch/embed")),
        (0.5, lambda cloud: (form(source=mesh, target=mesh), "compare")),
        (0.5, lambda cloud: (npy(np.tile(cloud, (200, 1))), "classify")),
        (20, lambda cloud: (npy(cloud)[: RNG.integers(1, 3000)], "classify")),
    ]
    requests = [make(cloud) for _, make in kinds for cloud in small]
    shares = np.repeat([share for share, _ in kinds], len(small))

    def client(rows: np.ndarray) -> None:
        with connect(port) as connection:
            for row in rows:
                post(connection, *requests[row], allowed=(200, 201, 404, 415, 422))

    sizes = []
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            [
                *pool.map(
                    client, RNG.choice(len(requests), (4, count // 40), p=shares / shares.sum())
                )
            ]
            sizes.append(memory(pid))
    result = (
        f"{sizes[0]:.0f} MB after a tenth, {sizes[4]:.0f} after half, {sizes[-1]:.0f} at the end"
    )
    table.row(f"{count:,} mixed requests", result, target="flat", met=sizes[-1] < 1.05 * sizes[4])


def main(chosen: list[str], requests: int) -> None:
    table = Table("Under load", "Result")
    runs = {
        "throughput": lambda port, _: throughput(table, port),
        "neighbour": lambda port, _: beside_a_large_file(table, port),
        "overload": partial(overload, table),
        "stalls": partial(stalls, table),
        "long": partial(long_run, table, count=requests),
    }
    for name in chosen or runs:
        with service() as (port, pid, _):
            runs[name](port, pid)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help="by default, all")
    parser.add_argument("--requests", type=int, default=100_000, help="in the long run")
    options = parser.parse_args()
    main(options.runs, options.requests)
    sys.exit(not Table.met)
