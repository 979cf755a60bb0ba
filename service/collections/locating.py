"""Finding a collection's shapes in a scan. Of many, those are tried whose views are most alike."""

from ...model.errors import LimitError
from ...model.geometry.kernel import Floats
from ...model.scenes.locating.answers import HELD_MODELS, Instances
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.locating import Locate, Survey
from ..engine.upload import Upload
from .library import Library
from .store.records import Collection

MAX_IDS = 256
_RANK_PENALTY = 0.02  # in distance, so that each object of the scan has its turn


def locate(
    library: Library,
    name: str,
    scan: Upload,
    ids: list[str],
    min_score: float | None,
    dispatcher: Dispatcher,
) -> Instances:
    collection, store = library.catalogue.get(name), library.store
    if len(ids) > MAX_IDS:
        raise LimitError(f"Up to {MAX_IDS} shapes can be named. Leave `id` out to look for all.")
    if ids:
        samples = {id: store.get(collection, id, "surface").blobs["surface"] for id in sorted(ids)}
        return dispatcher.run(Locate(scan, samples, min_score))
    if collection.count <= HELD_MODELS:
        keys = [*store.keys(collection).values()]
        return dispatcher.run(Locate(scan, _samples(library, collection, keys), min_score))

    scene, vectors = dispatcher.run(Survey(scan, collection.units))
    keys = _shortlist(library, collection, vectors, dispatcher)
    waiting = store.backlog.keys(collection)
    keys = [*keys, *waiting][:HELD_MODELS]
    answer = dispatcher.run(Locate(scene, _samples(library, collection, keys), min_score))
    if missed := len({*waiting} - {*keys}):
        answer["notes"].append(
            f"{missed:,} shapes were not looked for, as their views are still being indexed. Try "
            "again later, or name them with `id`."
        )
    return answer


def _shortlist(
    library: Library, collection: Collection, vectors: Floats, dispatcher: Dispatcher
) -> list[int]:
    if not len(vectors):
        return []
    ranked = sorted(
        (distance + _RANK_PENALTY * rank, key)
        for nearest in library.nearest_views(collection, vectors, HELD_MODELS, dispatcher)
        for rank, (key, distance) in enumerate(nearest.items())
    )
    return [*dict.fromkeys(key for _, key in ranked)]


def _samples(library: Library, collection: Collection, keys: list[int]) -> dict[str, bytes]:
    """By id, in order. A shape that has just been deleted is left out."""
    hits = sorted(library.store.hits(collection, keys), key=lambda hit: hit.record.id)
    return {hit.record.id: data for hit in hits if (data := library.store.sample(hit.key))}
