"""The job that groups a collection's duplicates, and its reports."""

import json
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Self

from ....model.errors import InputError
from ....model.matching.duplicates.descriptors import METHOD
from ....model.matching.duplicates.grouping import Criteria, Group
from ... import reports
from ...engine.dispatcher import Dispatcher
from ...engine.upload import Stored
from ...errors import ConflictError, NotFoundError
from ..duplicates import find_duplicates, pictures
from ..library import Library
from ..store.database import Database
from ..store.job_queue import Job
from ..store.records import Collection
from ..store.store import Store

_SAVE_EVERY = 2.0  # seconds


def run(library: Library, job: Job, progress: Callable[[int, int], object]) -> bytes:
    """It covers the shapes that are there when it begins."""
    store, dispatcher = library.store, Dispatcher(library.engine, background=True)
    with store.database.reading() as transaction:
        collection = store.catalogue.current(transaction, job.collection)
        rows = dict(
            transaction.rows("SELECT id, key FROM shapes WHERE collection = ?", [job.collection])
        )
    criteria = Criteria(units=collection.units or "mm", **job.options)
    with _Notes(store.database, collection) as notes:
        groups, count = find_duplicates(dispatcher, _Shapes(store, rows, notes), criteria, progress)
        notes.forget_unused()
    body = {"job": job.id, "shapes": count, "groups": [group.answer() for group in groups]}
    return json.dumps(body).encode()


def report(
    store: Store, collection: Collection, job_id: int | None, format: str, dispatcher: Dispatcher
) -> bytes | str:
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
    groups = [*map(Group.of, body["groups"])]
    if format == "csv":
        return reports.as_csv(groups)
    draw = pictures(dispatcher, partial(_sample, store, collection), reports.PICTURE_SIZE)
    return reports.as_html(groups, body["shapes"], draw, collection.name or "")


def _sample(store: Store, collection: Collection, id: str) -> Stored | InputError:
    try:
        return Stored(store.get(collection, id, "surface").parts["surface"])
    except NotFoundError as error:
        return InputError(str(error))


class _Shapes:
    def __init__(self, store: Store, rows: dict[str, int], notes: "_Notes") -> None:
        self._store, self._rows, self.names, self.outcomes = store, rows, [*rows], notes

    def input(self, name: str) -> Stored | InputError:
        data = self._store.part(self._rows[name], "surface")
        return Stored(data) if data else InputError("It has just been deleted.")

    def known_key(self, name: str) -> bytes | None:
        return bytes.fromhex(self.outcomes.get(f"{self._rows[name]} {METHOD}") or "")

    def remember(self, name: str, key: bytes, sample: bytes | None) -> None:
        self.outcomes[f"{self._rows[name]} {METHOD}"] = key.hex()

    def failed(self, name: str, error: InputError) -> None:
        """It is left out of the report's count."""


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
