"""The job that groups a collection's duplicates, and its reports."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Self, TypedDict

from ....model.assemblies import labels
from ....model.errors import InputError
from ....model.matching.duplicates.descriptors import METHOD
from ....model.matching.duplicates.grouping import Criteria, Group, names_in
from ....model.matching.surfaces.surface import lacks_detail
from ....model.responses import response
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


@response
class Duplicates(TypedDict):
    job: int
    shapes: int
    """All that were looked at."""
    groups: list[Group]
    """Largest first."""
    outdated: int
    """Members that are left out, as they or their representative were deleted or replaced since."""


def run(library: Library, job: Job, progress: Callable[[int, int], object]) -> bytes:
    """It covers the shapes that are there when it begins."""
    store, dispatcher = library.store, Dispatcher(library.engine, background=True)
    collection = store.catalogue.by_key(job.collection)
    options = {name: value for name, value in job.options.items() if name != "components"}
    rows, criteria = (
        _rows(store, collection, job),
        Criteria(units=collection.units or "mm", **options),
    )
    with _Notes(store.database, collection) as notes:
        shapes = _Shapes(library, collection, rows, notes)
        groups, count = find_duplicates(dispatcher, shapes, criteria, progress)
        notes.forget_unused()
    keys = {name: rows[name] for group in groups for name in names_in(group)}
    return json.dumps({"shapes": count, "groups": groups, "keys": keys}).encode()


def report(
    store: Store, collection: Collection, job_id: int | None, format: str, dispatcher: Dispatcher
) -> bytes | str:
    jobs = store.jobs.all(collection) if job_id is None else [store.jobs.get(collection, job_id)]
    job = next((job for job in jobs if (job.kind, job.status) == ("duplicates", "done")), None)
    if not job or not (result := store.jobs.result(job)):
        if job_id is not None:
            raise ConflictError(
                f"Job {job_id} ({jobs[0].kind}, {jobs[0].status}) has no report. Give a search "
                "for duplicates that is done."
            )
        raise NotFoundError(
            f"No search for duplicates in {collection.name!r} is done. POST to this route to start "
            "one, and wait for its job."
        )
    body = _still_true(store, collection, job, json.loads(result))
    if format == "json":
        return json.dumps(body)
    if format == "csv":
        return reports.as_csv(body["groups"])
    draw = pictures(
        dispatcher, partial(_sample, store, _rows(store, collection, job)), reports.PICTURE_SIZE
    )
    return reports.as_html(body["groups"], body["shapes"], draw, collection.name or "")


def _still_true(store: Store, collection: Collection, job: Job, found: Any) -> Duplicates:
    """Without the shapes that have changed, or the last copy of a part could look like a spare."""
    rows = _rows(store, collection, job)

    def is_unchanged(id: str) -> bool:
        if "keys" not in found:  # from a store of format 1
            return id in rows and store.get(collection, id).record.stored <= job.created
        return bool(rows.get(id) == found["keys"][id])

    groups = [
        group | {"members": members}
        for group in found["groups"]
        if is_unchanged(group["representative"])
        if (members := [member for member in group["members"] if is_unchanged(member["name"])])
    ]
    before, now = (sum(len(g["members"]) for g in each) for each in (found["groups"], groups))
    groups.sort(key=lambda group: -len(group["members"]))
    return Duplicates(job=job.id, shapes=found["shapes"], groups=groups, outdated=before - now)


def _rows(store: Store, collection: Collection, job: Job) -> dict[str, int]:
    """The keys, by name, of what the job looks at."""
    rows = store.keys(collection)
    if job.options.get("components"):
        for id, components in store.components(collection).items():
            names = labels(id, (each.name for each in components.values()), rows)
            rows.update(zip(names, components, strict=True))
    return rows


def _sample(store: Store, rows: dict[str, int], id: str) -> Stored | InputError:
    data = store.sample(rows[id]) if id in rows else None
    return Stored(data) if data else InputError("It has just been deleted.")


class _Shapes:
    def __init__(
        self, library: Library, collection: Collection, rows: dict[str, int], notes: _Notes
    ) -> None:
        self._library, self._collection = library, collection
        self._rows, self.names, self.outcomes = rows, [*rows], notes

    def input(self, name: str) -> Stored | InputError:
        """The sample, or the kept file where that holds more."""
        stored = _sample(self._library.store, self._rows, name)
        if isinstance(stored, Stored) and lacks_detail(stored.sample):
            with suppress(NotFoundError):
                return self._library.stored(self._collection, name)
        return stored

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
