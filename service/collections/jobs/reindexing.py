"""The job that embeds a collection with another model, beside its vectors, and then swaps them."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ....model.answers import Analysis
from ....model.errors import InputError
from ....model.preparation import prepare
from ...errors import ConflictError, NotFoundError, StaleError
from ...metrics import Timings
from ..embedding import LENGTHY
from ..store.records import Collection, Space
from .queue import Job
from .runner import Progress

if TYPE_CHECKING:
    from ..library import Library


def run(library: "Library", job: Job, progress: Progress) -> None:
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


def _fill(library: "Library", collection: Collection, space: Space, progress: Progress) -> None:
    store, engine, after = library.store, library.engine, ""
    done = store.filled(space)
    progress(done, collection.count)
    while shapes := store.lacking(collection, space, after):
        vectors: dict[int, np.ndarray] = {}
        for start in range(0, len(shapes), engine.settings.workers):  # requests get their turns
            futures = {
                key: engine.submit(LENGTHY, partial(_vector, library, collection, space, id))
                for key, id in shapes[start : start + engine.settings.workers]
            }
            vectors |= {key: v for key, f in futures.items() if (v := f.result()) is not None}
        store.fill(collection, space, vectors)
        done, after = done + len(shapes), shapes[-1][1]
        progress(done, max(done, collection.count))


def _vector(library: "Library", collection: Collection, space: Space, id: str) -> np.ndarray | None:
    model, timings = library.pinned.model(space), Timings()
    then = partial(prepare, settings=model.manifest.geometry)
    try:
        prepared = library.shape(collection, id, timings, then)
    except NotFoundError:
        return None
    except InputError as error:
        raise InputError(
            f"The new model cannot embed {id!r}: {error} Delete or replace that shape, and start "
            "the reindex again; it goes on from here."
        ) from error
    inference = library.engine.infer(model, prepared.views, timings)
    return Analysis(model.manifest, prepared.summary, inference).vector()
