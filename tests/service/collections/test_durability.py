"""What survives a kill, a full disk, a damaged cache, a database's crash and a change of model."""

import asyncio
import os
import resource
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from clouds import blob, npy_of, stl_of
from entries import PIN, entry, vectors
from postgres import PASSWORD
from serving import app_client, ended, refusal, running_service, wait_for
from typer.testing import CliRunner

from anypose.service.api.downloads import download
from anypose.service.cli import app
from anypose.service.collections.library import Library
from anypose.service.collections.opening import embedded_store, shared_store
from anypose.service.collections.store import database
from anypose.service.errors import FullError, SetupError

PARTS = "/v1/collections/parts"
WRITER = """
import itertools, pathlib, sys
from entries import PIN, entry
from anypose.service.collections.opening import embedded_store, shared_store

store = embedded_store(pathlib.Path(sys.argv[1]))
parts = store.catalogue.create("parts", PIN)
for number in itertools.count(parts.count):
    store.put(parts, [entry(number, metadata={"n": number}, file=b"%d" % number * 50_000)])
    print(number, flush=True)
"""
MIGRATOR = """
import os, pathlib, sys
from anypose.service.collections.opening import embedded_store, shared_store
from anypose.service.collections.store.database import Transaction

def run(self, statement, values=(), run=Transaction.run):
    if statement.startswith("INSERT INTO anypose"):  # the migration's last step
        os.kill(os.getpid(), 9)
    return run(self, statement, values)

Transaction.run, place = run, sys.argv[1]
shared_store(place) if "://" in place else embedded_store(pathlib.Path(place))
"""


def test_a_kill_loses_no_acknowledged_write(tmp_path):
    acknowledged, environment = [], os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for pause in (0.003, 0.011, 0.029):
        command = [sys.executable, "-c", WRITER, tmp_path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as writer:
            acknowledged.append(int(writer.stdout.readline()))
            time.sleep(pause)
            writer.kill()
            acknowledged += map(int, writer.stdout)
    with embedded_store(tmp_path) as store:
        parts = store.catalogue.get("parts")
        assert len(store.search(parts, vectors(1)[0], 1000)) == parts.count > max(acknowledged)
        for number in range(parts.count):
            assert store.get(parts, str(number), "file").blobs["file"] == b"%d" % number * 50_000


def test_a_full_disk_refuses_the_write_and_loses_nothing(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with embedded_store(tmp_path) as store:
        parts = store.catalogue.create("parts", PIN)
        store.put(parts, [entry("a", file=b"old")])
        resource.setrlimit(resource.RLIMIT_FSIZE, (4 << 20, limits[1]))
        try:
            with pytest.raises(FullError, match="Free some space"):
                store.put(parts, [entry("a", file=bytes(8 << 20))])
            assert store.get(parts, "a", "file").blobs == {"file": b"old"}
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        store.put(parts, [entry("b", file=bytes(8 << 20))])
        assert len(store.search(parts, vectors(1)[0], 9)) == 2


def test_a_store_opens_on_a_full_disk_and_writes_once_there_is_room(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with embedded_store(tmp_path) as store:
        store.put(parts := store.catalogue.create("parts", PIN), [entry("a", file=b"old")])
    with ExitStack() as opened:
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        try:
            store = opened.enter_context(embedded_store(tmp_path))
            assert store.get(parts, "a", "file").blobs == {"file": b"old"}
            with pytest.raises(FullError):
                store.put(parts, [entry("b")])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        store.put(parts, [entry("b")])
    with embedded_store(tmp_path) as store:
        assert store.catalogue.get("parts").count == 2


@pytest.mark.parametrize("shared", [False, True])
def test_a_kill_during_the_migration_loses_nothing(shared, tmp_path, request, monkeypatch):
    place = request.getfixturevalue("postgres").new_database() if shared else tmp_path
    open_store = partial(shared_store if shared else embedded_store, place)
    with monkeypatch.context() as old:
        old.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with open_store() as store, store.database.writing() as transaction:
            transaction.run(
                "INSERT INTO shapes (collection, id, size, record) VALUES (1, 'a', 1, '')"
            )
            transaction.run("INSERT INTO parts VALUES (1, 'surface', 0, ?)", [b"sample"])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", MIGRATOR, place], env=environment).returncode == -9
    with open_store() as store, store.database.reading() as transaction:
        assert store.sample(1) == b"sample"
        assert transaction.column("SELECT shape FROM pending WHERE outdated") == [1]


def test_a_paused_download_is_cut_off_and_gives_its_room_back():
    room, sent = threading.Lock(), []

    async def never(*_):
        await asyncio.Event().wait()

    async def send(message):
        sent.append(message)
        if len(sent) == 3:
            await never()

    async def paused():
        response = await download((b"x" for _ in range(99)), room, "text/plain", {}, seconds=0.5)
        assert room.locked()
        await response({"type": "http"}, never, send)

    asyncio.run(paused())
    assert not room.locked() and len(sent) <= 3 and all(m.get("more_body", True) for m in sent)


def test_an_old_sqlite_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(SetupError, match=r"3\.35"):
        embedded_store(tmp_path)


def test_a_saved_index_is_used_and_a_damaged_one_built_again(tmp_path):
    data = vectors(1500)

    def search_after_restart():
        with embedded_store(tmp_path, exact_up_to=1000) as store:
            parts = store.catalogue.get("parts")
            loaded = store.index.has_lists(parts.space)
            store.put(parts, [entry("late", -data[0])])
            assert store.search(parts, data[7], 1)[0].record.id == "7"
            store.index.wait()
            assert [hit.record.id for hit in store.search(parts, -data[0], 1)] == ["late"]
            return loaded

    with embedded_store(tmp_path) as store:
        store.put(
            store.catalogue.create("parts", PIN), list(map(entry, range(1500), data, strict=False))
        )
    assert [search_after_restart(), search_after_restart()] == [False, True]
    (path,) = (tmp_path / "cache").iterdir()
    for damage in (lambda saved: saved[:-99], lambda saved: saved[:-9] + b"x" + saved[-8:]):
        path.write_bytes(damage(path.read_bytes()))
        assert [search_after_restart(), search_after_restart()] == [False, True]
    shutil.rmtree(path.parent)
    assert not search_after_restart()


def test_a_folder_that_cannot_serve_says_why(tmp_path):
    def complaint(folder):
        result = CliRunner().invoke(app, ["serve", "--data-dir", str(folder)])
        assert result.exit_code == 2
        return result.stderr

    with embedded_store(tmp_path):
        assert "Another service" in complaint(tmp_path)
    assert "can be written" in complaint(tmp_path / "lock" / "below a file")
    (tmp_path / "collections.sqlite").write_bytes(b"not a database" * 1000)
    assert "damaged" in complaint(tmp_path)


def test_the_password_is_in_no_error(postgres):
    right = postgres.new_database()
    for password in ("hunter2", "hunter@2", "hunter/2", "hunter%2", "hunter 2", "1/hunter"):
        url = right.replace(PASSWORD, password)
        result = CliRunner().invoke(app, ["serve", "--database-url", url])
        assert result.exit_code == 2 and "database" in result.stderr
        assert "hunter" not in result.stderr
    result = CliRunner().invoke(
        app, ["serve", "--database-url", right], env={"ANYPOSE_READ_KEY": "r"}
    )
    assert "Set ANYPOSE_API_KEY" in result.stderr
    with pytest.raises(SetupError):
        shared_store("mysql://a:b@127.0.0.1/c")


def test_while_the_database_is_away_only_collections_wait(postgres):
    with app_client(database_url=postgres.new_database()) as client:
        record = client.put(f"{PARTS}/shapes/a", content=stl_of("table")).json()
        postgres.crash()
        try:
            for response in (
                client.get("/readyz"),
                client.put(f"{PARTS}/shapes/b", content=stl_of("table")),
                client.post(f"{PARTS}/search?id=a"),
            ):
                status, detail = refusal(response)
                assert status == 503 and "away" in detail and PASSWORD not in detail
            assert client.get("/livez").is_success
            assert client.post("/v1/embed", content=stl_of("table")).is_success
        finally:
            postgres.start()
        assert client.get("/readyz").is_success
        assert client.get(f"{PARTS}/shapes").json()["shapes"] == [record]


def test_killing_a_replica_loses_no_acknowledged_write(postgres, tmp_path):
    url, acknowledged = postgres.new_database(), []

    def write(client, tag):
        for number in range(1000):
            client.put(f"{PARTS}/shapes/{tag}{number}", content=npy_of(blob(number, 64))).json()[
                "id"
            ]
            acknowledged.append(f"{tag}{number}")

    with (
        running_service(tmp_path / "log", "--database-url", url) as (process, doomed),
        app_client(database_url=url) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        writers = [pool.submit(write, doomed, tag) for tag in "ab"]
        wait_for(lambda: len(acknowledged) > 10)
        process.kill()
        assert all(writer.exception() for writer in writers)
        hits = other.post(f"{PARTS}/search?k=1000", content=npy_of(blob(0, 64))).json()["results"]
        assert set(acknowledged) <= {hit["id"] for hit in hits}
    assert PASSWORD not in (tmp_path / "log").read_text()


def test_a_collection_keeps_its_model_until_a_reindex_that_resumes(
    other_bundle, tmp_path, monkeypatch
):
    chair, data_dir = stl_of("chair"), tmp_path / "data"
    with app_client(data_dir=data_dir, model=[str(other_bundle)]) as client:
        client.put(f"{PARTS}/shapes/chair", content=chair)
        files = [("file", (f"n{n:02}.npy", npy_of(blob(n, 64)))) for n in range(34)]
        client.post(f"{PARTS}/shapes?keep_file=false", files=files)
        before = client.post(f"{PARTS}/search?k=3", content=chair).json()
    shutil.rmtree(other_bundle)

    embedded, stopping, stored = [], threading.Event(), Library.stored

    def watched(*arguments):
        embedded.append(arguments[-1])
        if arguments[-1] == "n33.npy":
            stopping.wait(30)
        return stored(*arguments)

    monkeypatch.setattr(Library, "stored", watched)
    with app_client(data_dir=data_dir) as client:
        assert client.post(f"{PARTS}/search?k=3", content=chair).json() == before
        vector = client.post("/v1/embed", content=chair).json()
        assert refusal(client.post(f"{PARTS}/search", json=vector))[0] == 409
        accepted = client.post(f"{PARTS}/reindex")
        wait_for(lambda: "n33.npy" in embedded)
        assert client.put(f"{PARTS}/shapes/a lamp", content=stl_of("lamp")).is_success
        assert client.post(f"{PARTS}/search?id=chair&k=1").is_success
        assert client.get(PARTS).json()["reindexing_to"]
        threading.Timer(0.3, stopping.set).start()
    with app_client(data_dir=data_dir) as client:
        assert ended(client, accepted)["status"] == "done"
        for id, name in {"chair": "chair", "a lamp": "lamp"}.items():
            vector = client.post("/v1/embed", content=stl_of(name)).json()
            best = client.post(f"{PARTS}/search", json=vector).json()["results"][0]
            assert (best["id"], best["score"]) == (id, pytest.approx(1, abs=1e-6))
    assert len(embedded) == len(set(embedded)) == 35
