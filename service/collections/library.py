"""Collections as the routes see them: files in, records out.

Every method blocks. Those that take `timings` must run on one of the engine's threads.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

from ...model.errors import InputError
from ...model.matching import Surface
from ...model.pipeline import Model
from ...model.shape import Shape, Unit
from ..engine.engine import Engine
from ..engine.upload import Upload
from ..errors import ConflictError, StaleError
from ..metrics import Timings
from .checks import check_id
from .embedding import embed
from .jobs import duplicates, reindexing
from .jobs.queue import Job
from .jobs.runner import Runner
from .store.catalogue import retried
from .store.records import Collection, Entry, File, Record, timestamp
from .store.store import Store
from .stored_models import Pinned, pin_of

_Result = TypeVar("_Result")


class Library:
    def __init__(self, engine: Engine, store: Store) -> None:
        self.engine, self.store, self.catalogue = engine, store, store.catalogue
        self.pinned = Pinned(engine, store.catalogue)
        if not engine.settings.database_url:
            store.jobs.free_all()
        self._runner = Runner(
            store,
            {"duplicates": partial(duplicates.run, self), "reindex": partial(reindexing.run, self)},
        )

    def create(
        self, name: str, model: str | None, units: Unit | None, keep_files: bool | None
    ) -> Collection:
        """The collection, made if there is none. What is given must fit one that there is."""
        collection = self.catalogue.find(name) or self.catalogue.create(
            name, pin_of(self.engine.model(model, "embed")), units, keep_files is not False
        )
        check_model(collection, model)
        for option, value in {"units": units, "keep_files": keep_files}.items():
            if value not in (None, found := getattr(collection, option)):
                raise ConflictError(
                    f"The collection {name!r} was made with {option}={found}, which cannot be "
                    "changed. Leave the option out, or make another collection."
                )
        return collection

    def drop(self, name: str) -> Collection:
        self.catalogue.drop(collection := self.catalogue.get(name))
        self._runner.wake()
        return collection

    @retried
    def put(
        self,
        name: str,
        id: str,
        upload: Upload,
        metadata: dict[str, Any],
        timings: Timings,
        model: str | None = None,
        keep_file: bool | None = None,
        origin: str | None = None,
    ) -> dict[str, Any]:
        """A collection is made only for a shape that could be read."""
        check_id(id)
        if found := self.catalogue.find(name):
            check_model(found, model)
            models = {space.hash: self.pinned.model(space) for space in found.spaces}
            upload = replace(upload, units=upload.units or found.units)
        else:
            first = self.engine.model(model, "embed")
            models = {first.bundle.hash: first}
        embedded = embed(self.engine, upload, models, timings, to_store=True)
        collection = found or self.catalogue.create(name, pin_of(first))
        if not found and collection.units:
            raise StaleError("The collection has just been made, with a unit.")
        keep = collection.keep_files if keep_file is None else keep_file
        digest = hashlib.sha256(upload.data).hexdigest()
        file = File(upload.name, len(upload.data), digest, keep, origin)
        record = Record(id, metadata, embedded.summary, file, timestamp())
        parts = embedded.parts | ({"file": upload.data} if keep else {})
        with timings.stage("store"):
            self.store.put(collection, [Entry(record, embedded.vectors, parts)])
        return answer(collection, record)

    def shape(
        self,
        collection: Collection,
        id: str,
        timings: Timings,
        then: Callable[[Shape], _Result],
    ) -> _Result:
        """`then(shape)` for a stored id, under the rules of `Engine.read`.

        The shape is that of the kept file or, if there is none that can be read, of the sample.
        """
        entry = self.store.get(collection, id, "file", "surface")
        if data := entry.parts.get("file"):
            summary = entry.record.shape
            try:
                upload = Upload(data, None, summary["format"], summary["units"])
                return self.engine.read(upload, then, timings)
            except InputError:
                pass  # its reader is no longer installed, or a limit has been lowered
        return then(Surface.from_bytes(entry.parts["surface"]).shape())

    def reindex(self, name: str, model: str | None) -> Job:
        collection = self.catalogue.get(name)
        if model == collection.space.hash:
            pin = self.catalogue.pin(collection.space)
        else:
            pin = pin_of(self.engine.model(model, "embed"))
        with self.store.database.writing() as transaction:
            self.catalogue.begin_reindex(transaction, collection.key, pin)
            job = self.store.jobs.add(
                transaction, collection.key, "reindex", model=pin.name, hash=pin.hash
            )
        self._runner.wake()
        return job

    def find_duplicates(self, name: str, **options: Any) -> Job:
        collection = self.catalogue.get(name)
        with self.store.database.writing() as transaction:
            self.catalogue.current(transaction, collection.key, lock=True)
            job = self.store.jobs.add(transaction, collection.key, "duplicates", **options)
        self._runner.wake()
        return job

    def cancel(self, job: Job) -> None:
        """Forget a job. A reindex that has not ended is given up, with its vectors."""
        with self.store.database.writing() as transaction:
            collection = self.catalogue.current(transaction, job.collection, lock=True)
            if collection.next_space and collection.next_space.hash == job.options.get("hash"):
                self.catalogue.abandon_reindex(transaction, collection)
            self.store.jobs.remove(transaction, job)
        self._runner.wake()

    def model_of(self, collection: Collection) -> dict[str, Model]:
        return {collection.space.hash: self.pinned.model(collection.space)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.stop()


def answer(collection: Collection, record: Record) -> dict[str, Any]:
    return {**record.answer(), "model": collection.space.model}


def check_model(collection: Collection, model: str | None) -> None:
    space = collection.space
    if model and model not in (space.model, space.hash):
        raise ConflictError(
            f"The collection {collection.name!r} is embedded by {space.model!r}, not {model!r}. "
            "Leave `model` out, or reindex the collection."
        )
