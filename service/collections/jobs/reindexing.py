"""The job that embeds a collection with another model, beside its vectors, and then swaps them."""

from collections.abc import Callable

import numpy as np

from ....model.errors import InputError
from ...engine.dispatcher import Dispatcher
from ...engine.tasks.storing import Describe
from ...engine.upload import Stored
from ...errors import ConflictError, NotFoundError, StaleError
from ..library import Library
from ..store.job_queue import Job
from ..store.records import Collection, Space

Progress = Callable[[int, int], object]


def run(library: Library, job: Job, progress: Progress) -> None:
    """What has been embedded is stored as it goes, so a second attempt goes on from there."""
    while True:
        collection = library.catalogue.by_key(job.collection)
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
    store, models = library.store, library.models.of(space)
    dispatcher, gone = Dispatcher(library.engine, background=True), InputError()

    def task(section: int, key: int, id: str) -> Describe | InputError:
        if section != collection.key:  # a component
            return Describe(Stored(sample), models) if (sample := store.sample(key)) else gone
        try:
            return Describe(library.stored(collection, id), models)
        except NotFoundError:
            return gone

    done = store.filled(space)
    progress(done, collection.rows)
    for section in collection.sections():
        after = ""
        while rows := store.lacking(section, collection, space, after):
            vectors: dict[int, np.ndarray] = {}
            results = dispatcher.map(task(section, *row) for row in rows)
            for (key, id), result in zip(rows, results, strict=True):
                if not isinstance(result, InputError):
                    vectors[key] = result.vectors[space.hash]
                elif result is not gone:
                    raise InputError(
                        f"The new model cannot embed {id!r}: {result} Delete or replace that "
                        "shape, and start the reindex again; it goes on from here."
                    )
            store.fill(collection, space, vectors)
            done, after = done + len(rows), rows[-1][1]
            progress(done, max(done, collection.rows))
