"""The job that gives shapes of format 1 their components, their views and a cloud's true size."""

from collections.abc import Callable

from ....model.errors import InputError
from ...engine.dispatcher import Dispatcher
from ...engine.tasks.storing import Reread
from ...engine.upload import Stored
from ...errors import ConflictError, NotFoundError, StaleError
from ..describing import add_views, embed_components
from ..library import Library
from ..store.job_queue import Job
from ..store.records import Collection
from ..store.store import Store, Upgrade

_BATCH = 16


def start(store: Store, again: bool = False) -> None:
    """For each collection that needs one. After a failure, only if it is to be tried `again`."""
    for collection in store.backlog.collections(outdated=True):
        last = next((job for job in store.jobs.all(collection) if job.kind == "upgrade"), None)
        if again or not last or last.status == "done":
            with store.writing(collection) as writer:
                store.jobs.add(writer.transaction, collection.key, "upgrade")


def run(library: Library, job: Job, progress: Callable[[int, int], object]) -> None:
    """Each batch is stored as a whole, so a second attempt goes on from there."""
    store, dispatcher = library.store, Dispatcher(library.engine, background=True)
    collection, done = store.catalogue.by_key(job.collection), job.done
    total = done + store.backlog.count(collection).outdated
    progress(done, total)
    while ids := store.backlog.next(collection, True, _BATCH):
        collection = store.catalogue.by_key(job.collection)
        upgrades = _upgrades(library, collection, ids, dispatcher)
        try:
            store.upgrade(collection, upgrades)
        except StaleError:
            continue
        progress(done := done + len(ids), total)
        for _ in range(sum(1 + len(each.components) for each in upgrades.values())):
            if not add_views(store, collection, dispatcher):
                break
            progress(done, total)


def _upgrades(
    library: Library, collection: Collection, ids: dict[int, str], dispatcher: Dispatcher
) -> dict[int, Upgrade]:
    def task(id: str) -> Reread | InputError:
        try:
            shape = library.store.get(collection, id).record.shape
            if shape["kind"] == "cloud":
                sample = library.store.get(collection, id, "surface").blobs.get("surface", b"")
                return Reread(Stored(sample), shape["size"])
            return Reread(library.stored(collection, id), shape["size"])
        except (NotFoundError, ConflictError) as error:
            return InputError(str(error))

    upgrades, models = dict.fromkeys(ids, Upgrade()), library.models.of(*collection.spaces)
    for key, result in zip(ids, dispatcher.map(map(task, ids.values())), strict=True):
        if not isinstance(result, InputError):
            size, (sampled, warning) = result
            upgrades[key] = Upgrade(size, embed_components(sampled, models, dispatcher), warning)
    return upgrades
