"""Collections as the routes see them: files in, records out.

Every method blocks.
"""

import hashlib
import threading
from contextlib import suppress
from typing import Any

import numpy as np

from ...model.scenes.locating.descriptors import VIEW_VERSION
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..engine.dispatcher import Dispatcher
from ..engine.engine import Engine
from ..engine.tasks.storing import Describe
from ..engine.upload import Stored, Upload
from ..errors import ConflictError, DamagedError, FullError, StaleError
from .answers import StoredShape, stored_shape
from .checks import check_id
from .describing import add_views, embed_components
from .index.views import ViewIndex
from .store.catalogue import retried
from .store.expectations import ANYTHING, Expectation
from .store.filters import EVERYTHING, Filter
from .store.job_queue import Job
from .store.records import Collection, Entry, File, Pin, Record, timestamp
from .store.store import Store
from .stored_models import StoredModels, pin_of

_CATCH_UP = 2000  # a search waits for the views of so many new shapes, and no more
_KEPT_OPTIONS = ("intrinsics", "depth_unit", "viewpoint")  # the summary has the others


class Library:
    def __init__(self, engine: Engine, store: Store) -> None:
        self.engine, self.store, self.catalogue = engine, store, store.catalogue
        self.models = StoredModels(engine, store.catalogue)
        self.has_work = threading.Event()  # a job has been added, or there is something to sweep
        self._views = ViewIndex(VIEW_VERSION)

    def create(
        self, name: str, model: str | None, units: Unit | None, keep_files: bool | None
    ) -> Collection:
        """The collection, made if there is none. What is given must fit one that there is."""
        collection = self.catalogue.find(name) or self.catalogue.create(
            name, self._pin(model), units, keep_files is not False
        )
        check_model(collection, model)
        for option, value in {"units": units, "keep_files": keep_files}.items():
            if value not in (None, found := getattr(collection, option)):
                raise ConflictError(
                    f"The collection {name!r} was made with {option}={found}, which cannot be "
                    "changed. Leave the option out, or make another collection."
                )
        return collection

    def find(self, name: str, serial: int | None) -> Collection | None:
        return self.catalogue.find(name) if serial is None else self.catalogue.get(name, serial)

    def drop(self, name: str, serial: int | None = None) -> Collection:
        self.catalogue.drop(collection := self.catalogue.get(name, serial))
        self.has_work.set()
        return collection

    @retried
    def put(
        self,
        name: str,
        id: str,
        upload: Upload,
        metadata: dict[str, Any],
        dispatcher: Dispatcher,
        model: str | None = None,
        keep_file: bool | None = None,
        origin: str | None = None,
        components: bool = True,
        serial: int | None = None,
        expected: Expectation = ANYTHING,
    ) -> StoredShape:
        """A collection is made only for a shape that could be read, and never with `serial`."""
        check_id(id)
        if found := self.find(name, serial):
            check_model(found, model)
            models, upload = self.models.of(*found.spaces), upload.in_units(found.units)
        else:
            expected.check(id, None)
            first = self.engine.bundles.find(model, "embed")
            models = {first.hash: first}
        described = dispatcher.run(Describe(upload, models, to_store=True, components=components))
        sampled, warning = described.assembly
        inner = embed_components(sampled, models, dispatcher)
        collection = found or self.catalogue.create(name, self._pin(model))
        if not found and collection.units:
            raise StaleError("The collection has just been made, with a unit.")
        keep = collection.keep_files if keep_file is None else keep_file
        digest = hashlib.sha256(upload.data).hexdigest()
        file = File(upload.name, len(upload.data), digest, keep, origin)
        options = {key: v for key in _KEPT_OPTIONS if (v := getattr(upload.options, key))}
        record = Record(
            id, metadata, described.summary, file, timestamp(), len(inner), warning, options
        )
        blobs = described.blobs | ({"file": upload.data} if keep else {})
        with dispatcher.timings.stage("store"):
            self.store.put(collection, [Entry(record, described.vectors, blobs, inner)], expected)
        return stored_shape(collection, record)

    def stored(self, collection: Collection, id: str) -> Stored:
        try:
            entry = self.store.get(collection, id, "file", "surface")
        except DamagedError:  # the sample may still be sound
            entry = self.store.get(collection, id, "surface")
        shape, given = entry.record.shape, entry.record.read_options
        options = ReadOptions.of(format=shape["format"], units=shape["units"], **given)
        file = Upload(entry.blobs["file"], None, options) if "file" in entry.blobs else None
        return Stored(entry.blobs["surface"], file)

    def nearest_views(
        self,
        collection: Collection,
        queries: np.ndarray,
        k: int,
        dispatcher: Dispatcher,
        where: Filter = EVERYTHING,
        components: bool = False,
    ) -> list[dict[int, float]]:
        """For each row of `queries`, the keys of the k nearest shapes, with their distances.

        Shapes that have just been stored get their views first, unless they are very many.
        """
        if (lacking := self.store.backlog.count(collection).fresh) <= _CATCH_UP:
            with suppress(FullError):
                while lacking > 0 and (added := add_views(self.store, collection, dispatcher)):
                    lacking -= added
        with dispatcher.timings.stage("search"), self.store.database.reading() as transaction:
            current = self.catalogue.current(transaction, collection.key)
            where = where.over(current, components)
            return self._views.search(transaction, current, queries, k, where)

    def reindex(self, name: str, model: str | None) -> Job:
        collection = self.catalogue.get(name)
        if model == collection.space.hash:
            pin = self.catalogue.pin(collection.space)
        else:
            pin = self._pin(model)
        with self.store.database.writing() as transaction:
            self.catalogue.begin_reindex(transaction, collection.key, pin)
            job = self.store.jobs.add(
                transaction, collection.key, "reindex", model=pin.name, hash=pin.hash
            )
        self.has_work.set()
        return job

    def find_duplicates(self, name: str, **options: Any) -> Job:
        collection = self.catalogue.get(name)
        with self.store.database.writing() as transaction:
            self.catalogue.current(transaction, collection.key, lock=True)
            job = self.store.jobs.add(transaction, collection.key, "duplicates", **options)
        self.has_work.set()
        return job

    def cancel(self, job: Job) -> None:
        """Forget a job. A reindex that has not ended is given up, with its vectors."""
        with self.store.database.writing() as transaction:
            collection = self.catalogue.current(transaction, job.collection, lock=True)
            if collection.next_space and collection.next_space.hash == job.options.get("hash"):
                self.catalogue.abandon_reindex(transaction, collection)
            self.store.jobs.remove(transaction, job)
        self.has_work.set()

    def _pin(self, model: str | None) -> Pin:
        return pin_of(Dispatcher(self.engine), self.engine.bundles.find(model, "embed"))


def check_model(collection: Collection, model: str | None) -> None:
    space = collection.space
    if model and model not in (space.model, space.hash):
        raise ConflictError(
            f"The collection {collection.name!r} is embedded by {space.model!r}, not {model!r}. "
            "Leave `model` out, or reindex the collection."
        )
