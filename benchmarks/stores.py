"""Collections: a large index, and what survives a failure.

    python benchmarks/stores.py scale DATA        # a folder of HDF5 clouds, at any depth
    python benchmarks/stores.py scale DATA --count 100000 --postgres
    python benchmarks/stores.py views             # also with --postgres
    python benchmarks/stores.py kills
    python benchmarks/stores.py replicas

PostgreSQL is found as in tests/postgres.py. Times are CPU time unless they say otherwise. The exit
code is 1 if a target is missed.
"""

import sys
from pathlib import Path

from harness import RNG, Table

sys.path.append(str(Path(__file__).parent.parent / "tests"))

import hashlib
import itertools
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from typing import Any

import httpx2
import numpy as np
import typer
from clouds import blob, npy_of
from entries import PIN
from entries import entry as made_up
from postgres import running_postgres
from serving import running_service, wait_for

from anypose.model import load
from anypose.model.pipeline import Model
from anypose.model.scenes.locating.descriptors import VIEW_WIDTH
from anypose.model.scenes.locating.views import VIEW_COUNT
from anypose.service.collections.index.views import ViewIndex
from anypose.service.collections.opening import embedded_store, shared_store
from anypose.service.collections.store.filters import Filter
from anypose.service.collections.store.records import Entry, File, Record
from anypose.service.collections.store.store import Store
from anypose.service.collections.stored_models import pin_of
from anypose.service.engine.dispatcher import Dispatcher
from anypose.service.engine.engine import Engine
from anypose.service.settings import Settings

PARTS = "/v1/collections/parts"
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)


@cache
def table() -> Table:
    return Table("Measure", "Result")


def report(what: str, figure: str, target: str = "", met: bool = True) -> None:
    table().row(what, figure, target=target, met=met or not target)


def timed(work: Callable, *arguments: Any, clock: Callable = time.process_time) -> tuple:
    start = clock()
    return work(*arguments), clock() - start


def milliseconds(spans: list[float]) -> str:
    return f"{1e3 * statistics.median(spans):.4g} ms"


def embeddings(model: Model, folder: Path) -> np.ndarray:
    import h5py

    rows = []
    for path in sorted(folder.rglob("*.h5")):
        with h5py.File(path) as file:
            rows += [model.analyse(cloud[:, :3]).vector() for cloud in file["data"][:]]
    return RNG.permutation(np.array(rows, np.float32))


def multiplied(real: np.ndarray, count: int) -> np.ndarray:
    """Each is a real vector, moved by a random mix of its offsets to 4 of its 20 nearest."""
    near = np.concatenate(
        [np.argpartition(-block @ real.T, 21)[:, :21].copy() for block in np.array_split(real, 32)]
    )
    made = np.empty((count, real.shape[1]), np.float32)
    for block in np.array_split(made, count // 10_000 + 1):
        bases = RNG.integers(len(real), size=len(block))
        others = near[bases[:, None], RNG.integers(21, size=(len(block), 4))]
        weights = RNG.normal(0, 0.3, (len(block), 4, 1)).astype(np.float32)
        block[:] = real[bases] + (weights * (real[others] - real[bases, None])).sum(axis=1)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return made


@app.command()
def scale(data: Path, count: int = 1_000_000, postgres: bool = False, queries: int = 300) -> None:
    """Recall, speed and memory. The queries are real shapes that no stored vector was made from."""
    model = load(device="cpu")
    real, summary = embeddings(model, data), model.embed(blob(0))["shape"]
    with Engine(Settings(device="cpu", workers=1)) as engine:
        pin = pin_of(Dispatcher(engine), model.bundle)
    asked, vectors = real[:queries], multiplied(real[queries:], count)
    report("Vectors", f"{count:,} of width {pin.width}, from {len(real) - queries:,} real ones")
    ranks = RNG.permutation(count)

    def entry(id: Any, vector: np.ndarray, rank: int) -> Entry:
        record = Record(str(id), {"rank": int(rank)}, summary, File(None, 0, "", False), "")
        return Entry(record, {pin.hash: vector}, {})

    def exact(query: np.ndarray, passing: np.ndarray | slice) -> float:
        """The tenth best score."""
        return np.partition((vectors @ query)[passing], -10)[-10]

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(running_postgres()).new_database() if postgres else None
        options = ["--database-url", url] if url else ["--data-dir", str(folder)]
        clocked = partial(timed, clock=time.perf_counter) if url else timed  # for the server's time

        def opened() -> Store:
            return shared_store(url) if url else embedded_store(folder)

        with opened() as store:
            parts = store.catalogue.create("parts", pin)
            for ids in np.array_split(np.arange(count), count // 10_000 + 1):
                store.put(parts, list(map(entry, ids, vectors[ids], ranks[ids], strict=True)))
        with running_service(folder / "log", *options) as (process, client):
            start = time.perf_counter()
            bodies = [{"vector": query.tolist(), "model": pin.hash} for query in asked]
            client.post(f"{PARTS}/search", json=bodies[0]).raise_for_status()
            wait_for(lambda: "An index was built" in (folder / "log").read_text(), 3000)
            report("Building the index, by the clock", f"{time.perf_counter() - start:.0f} s")
            for body in bodies:
                client.post(f"{PARTS}/search", json=body).raise_for_status()
            status = Path(f"/proc/{process.pid}/status").read_text()
            now, peak = (
                int(re.findall(rf"{n}:\s+(\d+)", status)[0]) * 1024 for n in ("VmRSS", "VmHWM")
            )
            figure = f"{now / 1e6:.0f} MB, at most {peak / 1e6:.0f} MB"
            report("The service's resident memory", figure, "1 GB", peak < 1e9)

        store = stack.enter_context(opened())
        parts = store.catalogue.get("parts")
        _, span = clocked(store.search, parts, asked[0], 10)
        report(f"The first search after a start; {parts.space.probes} probes", milliseconds([span]))
        for share in (1, 0.9, 0.1, 0.001):
            where = Filter.of({"rank": {"lt": share * count}} if share < 1 else {})
            passing = np.flatnonzero(ranks < share * count) if where else slice(None)
            floors, scans = zip(*(timed(exact, q, passing) for q in asked), strict=True)
            found, spans = zip(
                *(clocked(store.search, parts, q, 10, where) for q in asked), strict=True
            )
            right = [
                vectors[int(hit.record.id)] @ query >= floor - 1e-6
                for hits, query, floor in zip(found, asked, floors, strict=True)
                for hit in hits
            ]
            recall = sum(right) / (10 * len(asked))
            figure = f"{recall:.4f}, {milliseconds(spans)}"
            report(f"Recall@10 where {share:.1%} pass", figure, "0.99", recall >= 0.99)
            if not where and not url:
                ratio = statistics.median(scans) / statistics.median(spans)
                figure = f"{milliseconds(scans)}, {ratio:.1f} times as long"
                report("An exact NumPy scan", figure, "20 times" * (count >= 10**6), ratio >= 20)
        for title, where in {
            "A page of 100": {},
            "where 10% pass": {"rank": {"lt": count / 10}},
        }.items():
            _, span = clocked(store.page, parts, 100, Filter.of(where), "", "5")
            report(title, milliseconds([span]))
        twins = {f"twin {number}" for number in range(200)}
        spans = [clocked(store.put, parts, [entry(id, asked[0], 0)])[1] for id in twins]
        report("A durable write of a vector", milliseconds(spans))
        back = twins & {hit.record.id for hit in store.search(parts, asked[0], 200)}
        report("Identical shapes found", f"{len(back)} of 200", "all", back == twins)


@app.command()
def views(count: int = 5000, postgres: bool = False) -> None:
    """The nearest 32 shapes by partial views. It is exact, so made-up vectors take as long."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(running_postgres()).new_database() if postgres else None
        store = stack.enter_context(shared_store(url) if url else embedded_store(folder))
        parts, index = store.catalogue.create("parts", PIN), ViewIndex(1)
        store.put(parts, [*map(made_up, range(count))])
        keys = store.keys(parts).values()
        store.backlog.add_views(parts, {k: RNG.random((VIEW_COUNT, VIEW_WIDTH)) for k in keys}, 1)

        def search(rows: int) -> None:
            with store.database.reading() as transaction:
                index.search(transaction, parts, RNG.random((rows, VIEW_WIDTH)), 32, Filter())

        for title, rows, repeats in [("first", 3, 1), ("3 views", 3, 9), ("30 views", 30, 9)]:
            spans = [timed(search, rows, clock=time.perf_counter)[1] for _ in range(repeats)]
            met = statistics.median(spans) < 0.5
            report(f"Among {count:,}, by the clock: {title}", milliseconds(spans), "0.5 s", met)


def write_until_refused(client: httpx2.Client, tag: str, acknowledged: dict[str, str]) -> None:
    with suppress(httpx2.TransportError, httpx2.HTTPStatusError):
        for number in itertools.count():
            id = f"{tag}-{number}"
            data = npy_of(blob(list(id.encode()), 100 + number % 900))
            client.put(f"{PARTS}/shapes/{id}", content=data).raise_for_status()
            acknowledged[id] = hashlib.sha256(data).hexdigest()


def report_losses(what: str, client: httpx2.Client, acknowledged: dict[str, str]) -> None:
    def is_whole(id: str, digest: str) -> bool:
        data = client.get(f"{PARTS}/files/{id}").content
        if hashlib.sha256(data).hexdigest() != digest:
            return False
        hits = client.post(f"{PARTS}/search?k=1", content=data).json()["results"]
        return hits[0]["id"] == id

    lost = sum(not is_whole(*write) for write in acknowledged.items())
    report(what, f"{lost} of {len(acknowledged):,} acknowledged writes lost", "none", not lost)


@app.command()
def kills(count: int = 20) -> None:
    """`kill -9` the service while four clients write, and then read and search for every write."""
    acknowledged: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        options = (Path(folder, "log"), "--data-dir", folder)
        for turn in range(count):
            with running_service(*options) as (process, client):
                goal = len(acknowledged) + RNG.integers(10, 40)
                writers = [
                    pool.submit(write_until_refused, client, f"{turn}{tag}", acknowledged)
                    for tag in "abcd"
                ]
                wait_for(lambda goal=goal: len(acknowledged) >= goal)
                process.kill()
                [writer.result() for writer in writers]
        with running_service(*options) as (_, client):
            report_losses(f"{count} kills", client, acknowledged)


@app.command()
def replicas(count: int = 500) -> None:
    """Two services on one PostgreSQL. One is killed under load, and then the database crashes."""
    acknowledged: dict[str, str] = {}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        database = stack.enter_context(running_postgres())
        options = ("--database-url", database.new_database())
        (doomed, first), (_, second) = (
            stack.enter_context(running_service(folder / name, *options)) for name in "ab"
        )
        pool = stack.enter_context(ThreadPoolExecutor(4))
        writers = [
            pool.submit(write_until_refused, client, tag, acknowledged)
            for client, tag in zip([first, second] * 2, "abcd", strict=True)
        ]
        wait_for(lambda: len(acknowledged) >= count // 5, 300)
        job = first.post(f"{PARTS}/duplicates").headers["location"]
        wait_for(lambda: second.get(job).json()["status"] != "queued")
        doomed.kill()
        wait_for(lambda: len(acknowledged) >= count, 300)
        database.crash()
        [writer.result() for writer in writers]
        away = second.get("/readyz").status_code
        database.start()
        codes = away, second.get("/readyz").status_code
        report(
            "/readyz without the database, and then with it",
            str(codes),
            "(503, 200)",
            codes == (503, 200),
        )
        report_losses("A replica killed, and the database crashed", second, acknowledged)
        wait_for(lambda: second.get(job).json()["status"] in ("done", "failed"), 300)
        status = second.get(job).json()["status"]
        report("The job that was under way", status, "done", status == "done")


if __name__ == "__main__":
    app(standalone_mode=False)
    sys.exit(not Table.met)
