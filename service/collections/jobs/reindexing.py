"""The job that embeds a collection with another model, beside its vectors, and then swaps them."""

from collections.abc import Callable

import numpy as np

from ....model.errors import InputError
from ...engine.dispatcher import Dispatcher
from ...engine.tasks.storing import Describe
from ...errors import ConflictError, NotFoundError, StaleError
from ..library import Library
from ..store.job_queue import Job
from ..store.records import Collection, Space

Progress = Callable[[int, int], object]


def run(library: Library, job: Job, progress: Progress) -> None:
    """What has been embedded is stored as it goes, so a second attempt goes on from there."""
    while True:
        with library.store.database.reading() as transaction:
            collection = library.catalogue.current(transaction, job.collection)
        if collection.spaces[-1].hash != job.options["hash"]:
            raise ConflictError("A later reindex, to another model, has taken this one's place.")
        if not (space := collection.next_space):
            return
        try:
            _fill(library, collection, space, progress)
            library.catalogue.swap(collection, space)
        except StaleError:
            continue


def _fill(library: Library, collection: Collection, space: Space, progress: Progress) -> None:
    store, after, models = library.store, "", library.models.of(space)
    dispatcher, gone = Dispatcher(library.engine, background=True), InputError()

    def task(id: str) -> Describe | InputError:
        try:
            return Describe(library.stored(collection, id), models)
        except NotFoundError:
            return gone

    done = store.filled(space)
    progress(done, collection.count)
    while shapes := store.lacking(collection, space, after):
        vectors: dict[int, np.ndarray] = {}
        results = dispatcher.map((task(id) for _, id in shapes))
        for (key, id), result in zip(shapes, results, strict=True):
            if not isinstance(result, InputError):
                vectors[key] = result.vectors[space.hash]
            elif result is not gone:
                raise InputError(
                    f"The new model cannot embed {id!r}: {result} Delete or replace that shape, "
                    "and start the reindex again; it goes on from here."
                )
        store.fill(collection, space, vectors)
        done, after = done + len(shapes), shapes[-1][1]
        progress(done, max(done, collection.count))
