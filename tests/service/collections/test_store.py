"""The contract that both stores keep."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from entries import PIN, entry, vectors

from anypose.service.collections.opening import embedded_store, shared_store
from anypose.service.collections.store import job_queue
from anypose.service.collections.store.filters import Filter
from anypose.service.collections.store.records import Pin
from anypose.service.errors import NotFoundError, SetupError, StaleError

SECOND = Pin("second", "second", 512, {"graph": b"2"})


@pytest.fixture(params=["embedded", "postgres"])
def open_store(request, tmp_path):
    if request.param == "postgres":
        return partial(shared_store, request.getfixturevalue("postgres").new_database(), 1000)
    return partial(embedded_store, tmp_path, 1000)


@pytest.fixture
def store(open_store):
    with open_store() as store:
        yield store


@pytest.fixture
def parts(store):
    return store.catalogue.create("parts", PIN)


def found(store, collection, vector, k=10, where=None):
    hits = store.search(collection, vector, k, where or Filter())
    return [hit.record.id for hit in hits]


def test_the_next_search_sees_each_write(store, parts):
    a, b, c = vectors(3)
    assert found(store, parts, a) == []
    store.put(parts, [entry("x", a), entry("y", b)])
    assert found(store, parts, a) == ["x", "y"]
    store.put(parts, [entry("x", -a), entry("z", c)])
    assert found(store, parts, -a, 1) == ["x"] and found(store, parts, a)[-1] == "x"
    store.delete(parts, "x")
    assert sorted(found(store, parts, -a)) == ["y", "z"]
    assert store.catalogue.get("parts").count == 2
    with pytest.raises(NotFoundError):
        store.delete(parts, "x")


def test_many_replaced_versions_hide_nothing(store, parts):
    a, b = vectors(2)
    store.put(parts, [entry("far", b)])
    for _ in range(60):
        store.put(parts, [entry("near", a)])
        assert found(store, parts, a, 2) == ["near", "far"]


def test_all_is_there_after_reopening(open_store):
    stored = entry("a/b", metadata={"n": [1, {"deep": "\0é"}]}, file=bytes(range(256)) * 40_000)
    with open_store() as store:
        store.put(store.catalogue.create("parts", PIN, "mm", False), [stored])
    with open_store() as store:
        parts = store.catalogue.get("parts")
        back = store.get(parts, "a/b", "file")
        assert (back.record, back.blobs) == (stored.record, stored.blobs)
        assert (back.vectors[PIN.hash] == stored.vectors[PIN.hash]).all()
        assert (parts.units, parts.keep_files) == ("mm", False)
        assert store.catalogue.pin(parts.space) == PIN


def test_a_newer_format_is_refused(open_store):
    with open_store() as store, store.database.writing() as transaction:
        transaction.run("INSERT INTO anypose VALUES (99)")
    with pytest.raises(SetupError, match="Upgrade"):
        open_store()


def test_filters(store, parts):
    quoted, long = "o'; DROP TABLE shapes; -- %s ?", "x" * 3000
    rows = {
        "a": ({"rev": 2, "tags": ["x", "y"], "made": "2026-01-05", quoted: quoted}, 10, "mm"),
        "b": ({"rev": 2.0, "sold": True, "serial": 2**60 + 1, "note": long + "b"}, 0.02, "m"),
        "c": ({"rev": "2", "sold": 1, "serial": 2**60, "made": "2025-12-31"}, 15, None),
        "d": ({"rev": 10, "sold": None, "made": 7, "note": long + "d"}, 1, "in"),
    }
    store.put(parts, [entry(id, None, *row) for id, row in rows.items()])
    store.put(store.catalogue.create("other", PIN), [entry("e", None, *rows["a"])])
    for where, expected in [
        (Filter.of({"rev": 2}), "ab"),
        (Filter.of({"rev": "2"}), "c"),
        (Filter.of({"rev": {"in": ["2", 10]}}), "cd"),
        (Filter.of({"rev": {"in": []}}), ""),
        (Filter.of({"rev": {"gt": 2, "lte": 10**400}}), "d"),
        (Filter.of({"rev": {"lt": 3}, "tags": "y"}), "a"),
        (Filter.of({"made": {"lt": "2026"}}), "c"),
        (Filter.of({"made": {"gte": "2026"}}), "a"),
        (Filter.of({"sold": True}), "b"),
        (Filter.of({"sold": None}), "d"),
        (Filter.of({"serial": 2**60}), "c"),
        (Filter.of({"note": long + "d"}), "d"),
        (Filter.of({quoted: quoted}), "a"),
        (Filter().sized(12, 20, "mm"), "bc"),
        (Filter().sized(25.4, None, "mm"), "d"),
        (Filter.of({"rev": 2}).sized(None, 1, None), "b"),
    ]:
        assert "".join(record.id for record in store.page(parts, 9, where).records) == expected
        assert "".join(found(store, parts, vectors(1)[0], 9, where)) == expected
    store.set_metadata(parts, "a", {"rev": 3})
    assert found(store, parts, vectors(1)[0], 9, Filter.of({"rev": {"in": [2, 3]}})) == ["a", "b"]
    assert store.page(parts, 9, Filter.of({"tags": "x"})).total == 0


def test_pages_follow_code_points(store, parts):
    ids = ["B", "a", "a%", "a/b", "a_", "ab", "é", "😀"]
    store.put(parts, [entry(id) for id in reversed(ids)])
    first = store.page(parts, 4)
    second = store.page(parts, 4, after=first.next)
    assert [record.id for record in first.records + second.records] == ids
    assert (first.total, second.total, second.next) == (8, 8, None)
    assert [record.id for record in store.page(parts, 9, prefix="a%").records] == ["a%"]


def test_text_is_found_within_ids_in_any_case(store, parts):
    ids = ["a/DÜSE 2.stl", "a/du\u0308se", "b[1]*?^.\\%_", "b1", "Кронштейн"]
    store.put(parts, [entry(id) for id in ids])
    for text, expected in {
        "düs": ids[:2],
        "кРОН": ids[4:],
        "B": ids[3:1:-1],
        "e 2.S": ids[:1],
    }.items():
        assert [record.id for record in store.page(parts, 9, contains=text).records] == expected
    for text in [*"[]*?^\\%_", ids[2]]:
        assert [record.id for record in store.page(parts, 9, contains=text).records] == [ids[2]]


def test_an_index_keeps_identical_shapes_and_filtered_recall(store, parts):
    data, twin = vectors(4000), vectors(1, seed=1)[0]
    store.put(parts, [entry(i, v, {"n": i, "cluster": i % 40}) for i, v in enumerate(data)])
    queries = vectors(15, seed=2)
    unindexed = found(store, parts, queries[0], where=Filter.of({"cluster": 3}))
    store.index.wait()
    assert store.catalogue.get("parts").space.probes < 100
    assert found(store, parts, queries[0], where=Filter.of({"cluster": 3})) == unindexed

    numbers = np.arange(len(data))
    for condition, passing in [
        ({}, numbers),
        *(({"n": {"lt": count}}, numbers[:count]) for count in (4, 400, 3600)),
        ({"n": {"lt": 400}, "cluster": {"gte": 0}}, numbers[:400]),
        ({"cluster": {"gte": 15}}, numbers[numbers % 40 >= 15]),  # far from every query
    ]:
        right = total = 0
        for query in queries:
            truth = passing[np.argsort(-(data[passing] @ query))[:10]]
            ids = found(store, parts, query, where=Filter.of(condition))
            right, total = right + np.isin(truth, list(map(int, ids))).sum(), total + len(truth)
        assert right >= 0.99 * total

    store.put(parts, [entry(f"twin {i}", twin) for i in range(200)])
    assert set(found(store, parts, twin, 200)) == {f"twin {i}" for i in range(200)}


def test_writers_at_once_keep_the_count(store):
    def write(number):
        store.put(store.catalogue.create("parts", PIN), [entry(number % 10)])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(40)))
    (parts,) = store.catalogue.all()
    assert parts.count == len(found(store, parts, vectors(1)[0], 50)) == 10


def test_a_reindex_fills_beside_the_old_and_swaps_at_once(store, parts):
    old, new = vectors(4), vectors(4, 1, SECOND.width)
    store.put(parts, [entry(i, old[i]) for i in range(3)])
    with store.database.writing() as transaction:
        store.catalogue.begin_reindex(transaction, parts.key, SECOND)
    space = store.catalogue.get("parts").next_space
    with pytest.raises(StaleError):
        store.put(parts, [entry(3, old[3])])
    lacking = store.lacking(parts.key, parts, space, "")
    store.put(parts, [entry(0, old[3], second=new[3])])
    store.delete(parts, "1")
    with pytest.raises(StaleError):
        store.catalogue.swap(parts, space)
    store.fill(parts, space, {key: new[int(id)] for key, id in lacking})
    assert found(store, parts, old[3]) == ["0", "2"]

    store.catalogue.swap(parts, space)
    store.sweep()
    assert found(store, store.catalogue.get("parts"), new[3]) == ["0", "2"]
    for stale in (partial(found, store, parts, old[0]), partial(store.catalogue.pin, parts.space)):
        with pytest.raises(StaleError):
            stale()


def test_a_dropped_collection_leaves_nothing(store, parts):
    store.put(parts, [entry(i, metadata={"n": i}, file=b"x") for i in range(600)])
    importing = store.catalogue.create(None, SECOND)
    store.catalogue.drop(parts)
    with pytest.raises(StaleError):
        store.put(parts, [entry("late")])
    store.sweep()
    with store.database.reading() as transaction:
        tables = ("shapes", "facts", "blobs", "pending", "collections", "spaces", "bundles")
        counts = [transaction.value(f"SELECT count(*) FROM {table}") for table in tables]
    assert counts == [0, 0, 0, 0, 1, 1, 1]
    assert store.catalogue.publish(importing, "parts").count == 0


def test_a_job_passes_on_when_its_holder_dies(store, parts, monkeypatch):
    def add():
        with store.database.writing() as transaction:
            return store.jobs.add(transaction, parts.key, "duplicates", tolerance=1)

    assert add() == add()
    monkeypatch.setattr(job_queue, "LEASE", -1)
    dead = store.jobs.take()
    monkeypatch.setattr(job_queue, "LEASE", 60)
    heir = store.jobs.take()
    assert heir.id == dead.id and store.jobs.take() is None
    assert store.jobs.renew(heir, 1, 2) and not store.jobs.renew(dead, 2, 2)
    store.jobs.end(heir, b"heir")
    store.jobs.end(dead, b"dead")
    assert store.jobs.result(heir) == b"heir"

    monkeypatch.setattr(job_queue, "LEASE", -1)
    fatal = add()
    assert sum(store.jobs.take() is not None for _ in range(9)) == 5
    assert "died" in store.jobs.get(parts, fatal.id).error["detail"]
