"""Long work, as rows that any replica may take up. Its holder must keep renewing a lease."""

import json
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, cast

from ....model.responses import response
from ...errors import NotFoundError, Problem, problem
from .database import Database, Transaction
from .records import Collection, timestamp

Kind = Literal["duplicates", "reindex", "upgrade"]
Status = Literal["queued", "running", "done", "failed"]

LEASE = 15.0  # seconds
_KEPT = 10  # ended jobs of each kind, for each collection
_MAX_STALLS = 5
_COLUMNS = "key, collection, kind, options, status, done, total, error, attempt, created"
_OPEN = "status IN ('queued', 'running')"


@response
class JobCard(TypedDict):
    id: int
    kind: Kind
    options: dict[str, Any]
    status: Status
    done: int
    total: int
    error: Problem | None
    created: str


@dataclass(frozen=True)
class Job:
    id: int
    collection: int
    kind: Kind
    options: dict[str, Any]
    status: Status
    done: int
    total: int
    error: Problem | None
    attempt: int  # only the holder of the latest may write
    created: str

    def answer(self) -> JobCard:
        return cast(JobCard, {name: getattr(self, name) for name in JobCard.__annotations__})


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, transaction: Transaction, collection: int, kind: Kind, **options: Any) -> Job:
        """The new job, or the same one if it is still open."""
        same, text = f"collection = {collection} AND kind = ?", json.dumps(options)
        for job in _select(transaction, f"{same} AND options = ? AND {_OPEN}", kind, text):
            return job
        transaction.run(
            f"DELETE FROM jobs WHERE {same} AND NOT {_OPEN} AND key NOT IN "
            f"(SELECT key FROM jobs WHERE {same} ORDER BY key DESC LIMIT {_KEPT - 1})",
            [kind, kind],
        )
        key = transaction.value(
            "INSERT INTO jobs (collection, kind, options, status, created) "
            "VALUES (?, ?, ?, 'queued', ?) RETURNING key",
            [collection, kind, text, timestamp()],
        )
        return _select(transaction, f"key = {key}")[0]

    def all(self, collection: Collection) -> list[Job]:
        """Newest first."""
        with self._database.reading() as transaction:
            return _select(transaction, f"collection = {collection.key} ORDER BY key DESC")

    def get(self, collection: Collection, id: int) -> Job:
        for job in self.all(collection):
            if job.id == id:
                return job
        raise NotFoundError(
            f"The collection {collection.name!r} has no job {id}. It keeps the last {_KEPT} of "
            "each kind."
        )

    def result(self, job: Job) -> bytes | None:
        with self._database.reading() as transaction:
            return transaction.value(f"SELECT result FROM jobs WHERE key = {job.id}")

    def remove(self, transaction: Transaction, job: Job) -> None:
        transaction.run(f"DELETE FROM jobs WHERE key = {job.id}")

    def free_all(self) -> None:
        """End every lease. For a service that knows itself alone with the database."""
        with self._database.writing() as transaction:
            transaction.run("UPDATE jobs SET held_until = 0 WHERE status = 'running'")

    def take(self) -> Job | None:
        """The oldest open job that nobody holds."""
        now = self._database.now
        free = f"{_OPEN} AND held_until < {now}"
        with self._database.reading() as transaction:
            key = transaction.value(f"SELECT min(key) FROM jobs WHERE {free}")
        if key is None:
            return None
        with self._database.writing() as transaction:
            stalls = transaction.value(
                f"UPDATE jobs SET status = 'running', attempt = attempt + 1, held_until = {now} + "
                f"{LEASE}, stalls = stalls + CASE WHEN status = 'running' THEN 1 ELSE 0 END "
                f"WHERE key = {key} AND {free} RETURNING stalls"
            )
            if stalls is None:
                return None
            (job,) = _select(transaction, f"key = {key}")
        if stalls < _MAX_STALLS:
            return job
        detail = (
            f"The service died {stalls} times in this job, which got no further. Check its memory, "
            "and start the job again."
        )
        self.end(job, error=problem(503, detail))
        return None

    def renew(self, job: Job, done: int, total: int) -> bool:
        """False if the job has been removed, or has passed to another holder."""
        return self._update(
            job,
            f"held_until = {self._database.now} + {LEASE}, total = {total}, "
            f"stalls = CASE WHEN done < {done} THEN 0 ELSE stalls END, "
            f"done = CASE WHEN done < {done} THEN {done} ELSE done END",
        )

    def give_back(self, job: Job) -> None:
        self._update(job, "status = 'queued', held_until = 0")

    def end(self, job: Job, result: bytes | None = None, error: Problem | None = None) -> None:
        if error:
            self._update(job, "status = 'failed', error = ?", json.dumps(error))
        else:
            self._update(job, "status = 'done', done = total, result = ?", result)

    def _update(self, job: Job, changes: str, *values: Any) -> bool:
        held = f"key = {job.id} AND attempt = {job.attempt} AND status = 'running'"
        with self._database.writing() as transaction:
            return bool(transaction.run(f"UPDATE jobs SET {changes} WHERE {held}", values).rowcount)


def _select(transaction: Transaction, test: str, *values: str) -> list[Job]:
    rows = transaction.rows(f"SELECT {_COLUMNS} FROM jobs WHERE {test}", values)
    return [
        Job(key, owner, kind, json.loads(options), status, done, total, _load(error), *rest)
        for key, owner, kind, options, status, done, total, error, *rest in rows
    ]


def _load(text: str | None) -> Any:
    return text and json.loads(text)
