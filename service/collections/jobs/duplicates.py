"""The job that groups a collection's duplicates, and its reports."""

import json
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Self

from ....model.matching import Surface
from ....model.matching.duplicates.descriptors import METHOD
from ....model.matching.duplicates.grouping import Group, Key, Member, find_duplicates
from ... import reports
from ...errors import ConflictError, NotFoundError
from ..store.database import Database
from ..store.records import Collection
from ..store.store import Store
from .queue import Job
from .runner import Progress

if TYPE_CHECKING:
    from ..library import Library

_SAVE_EVERY = 2.0  # seconds


def run(library: "Library", job: Job, progress: Progress) -> bytes:
    """It covers the shapes that are there when it begins. Each counts twice in its progress."""
    store = library.store
    with store.database.reading() as transaction:
        collection = store.catalogue.current(transaction, job.collection)
        rows = dict(
            transaction.rows("SELECT id, key FROM shapes WHERE collection = ?", [job.collection])
        )

    def fetch(id: str) -> Surface | None:
        data = store.part(rows[id], "surface")
        return Surface.from_bytes(data) if data else None

    with _Notes(store.database, collection) as notes:
        keys = {}
        for done, (id, row) in enumerate(rows.items(), 1):
            label = f"{row} {METHOD}"
            if notes.get(label) is None and (surface := fetch(id)):
                notes[label] = Key.of(surface).to_bytes().hex()
            if note := notes.get(label):
                keys[id] = Key.from_bytes(bytes.fromhex(note))
            progress(done, 2 * len(rows))
        groups = find_duplicates(
            keys,
            fetch,
            units=collection.units,
            cache=notes,
            progress=lambda done, _: progress(len(rows) + done, 2 * len(rows)),
            **job.options,
        )
        notes.forget_unused()
    body = {"job": job.id, "shapes": len(keys), "groups": reports.as_json(groups)}
    return json.dumps(body).encode()


def report(store: Store, collection: Collection, job_id: int | None, format: str) -> bytes | str:
    jobs = store.jobs.all(collection) if job_id is None else [store.jobs.get(collection, job_id)]
    job = next((job for job in jobs if (job.kind, job.status) == ("duplicates", "done")), None)
    if not (result := job and store.jobs.result(job)):
        if job_id is not None:
            raise ConflictError(
                f"Job {job_id} ({jobs[0].kind}, {jobs[0].status}) has no report. Give a search "
                "for duplicates that is done."
            )
        raise NotFoundError(
            f"No search for duplicates in {collection.name!r} is done. POST to this route to start "
            "one, and wait for its job."
        )
    if format == "json":
        return result
    body = json.loads(result)
    groups = groups_of(body)
    if format == "csv":
        return reports.as_csv(groups)
    fetch = partial(_surface, store, collection)
    return reports.as_html(groups, body["shapes"], fetch, collection.name or "")


def groups_of(body: dict) -> list[Group]:
    """From the JSON report."""
    return [
        Group(**group | {"members": [Member(**member) for member in group["members"]]})
        for group in body["groups"]
    ]


def _surface(store: Store, collection: Collection, id: str) -> Surface | None:
    try:
        return Surface.from_bytes(store.get(collection, id, "surface").parts["surface"])
    except NotFoundError:
        return None


class _Notes:
    """What has been worked out, kept for the next attempt and for the next job."""

    def __init__(self, database: Database, collection: Collection) -> None:
        self._database, self._collection = database, collection.key
        with database.reading() as transaction:
            query = f"SELECT name, note FROM notes WHERE collection = {collection.key}"
            self._notes: dict[str, str] = dict(transaction.rows(query))
        self._unused, self._unsaved, self._saved_at = set(self._notes), list[str](), monotonic()

    def get(self, name: str, /) -> str | None:
        self._unused.discard(name)
        return self._notes.get(name)

    def __setitem__(self, name: str, note: str, /) -> None:
        self._notes[name] = note
        self._unsaved.append(name)
        if monotonic() > self._saved_at + _SAVE_EVERY:
            self._save()

    def forget_unused(self) -> None:
        with self._database.writing() as transaction:
            transaction.run_many(
                f"DELETE FROM notes WHERE collection = {self._collection} AND name = ?",
                [[name] for name in self._unused],
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._save()

    def _save(self) -> None:
        with self._database.writing() as transaction:
            transaction.run_many(
                "INSERT INTO notes SELECT key, ?, ? FROM collections WHERE key = ? "
                "ON CONFLICT DO NOTHING",
                [(name, self._notes[name], self._collection) for name in self._unsaved],
            )
        self._unsaved, self._saved_at = [], monotonic()
