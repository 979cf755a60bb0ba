"""Search by embedding, and then, if asked, verify by alignment."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from ...model.errors import InputError
from ...model.matching import Surface
from ...model.shape import Unit, conversion
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.comparing import Compare, Verify
from ..engine.tasks.storing import Describe, Described
from ..engine.upload import Stored, Upload
from ..errors import ConflictError
from .library import Library, check_model
from .store.catalogue import retried
from .store.filters import Filter
from .store.records import Collection, Hit

CANDIDATES = 16
_SIZE_BAND = 1.08  # a scan's noise and strays, or a coarse mesh, move the size by less
_POOL = 256
_SCORE_WEIGHT = 0.05  # a score 0.2 higher makes up for a size 1% further off
_MM: Unit = "mm"


@dataclass(frozen=True)
class Conditions:
    metadata: Filter
    min_size: float | None
    max_size: float | None
    units: Unit | None

    def on(self, collection: Collection) -> Filter:
        return self.metadata.sized(self.min_size, self.max_size, self.units or collection.units)


@dataclass(frozen=True)
class Verification:
    candidates: int | None
    tolerance: float | None
    allow_scale: bool


@dataclass(frozen=True)
class Vector:
    values: Any  # as they were sent
    model: Any


@retried
def search(
    library: Library,
    name: str,
    query: Upload | Vector | str,
    k: int,
    conditions: Conditions,
    verification: Verification | None,
    model: str | None,
    dispatcher: Dispatcher,
) -> dict[str, Any]:
    """A query that is a string is a stored id, which is left out of its own results."""
    collection = library.catalogue.get(name)
    where, answer = conditions.on(collection), dict[str, Any](model=collection.space.model)
    own_id = query if isinstance(query, str) else None

    def nearest(count: int, where: Filter) -> list[Hit]:
        with dispatcher.timings.stage("search"):
            hits = library.store.search(collection, vector, count + bool(own_id), where)
        return [hit for hit in hits if hit.record.id != own_id][:count]

    if isinstance(query, Vector):
        if verification:
            raise InputError("A vector cannot be aligned. Send the shape, or leave `verify` out.")
        vector, source = _checked(library, collection, query), None
    else:
        check_model(collection, model)
        source = _source(library, collection, query, bool(verification), dispatcher)
        if (found := source.vectors.get(collection.space.hash)) is None:
            raise ConflictError("The collection has just changed its model. Search again.")
        vector, answer["shape"] = found, source.summary
    if not (verification and source and source.surface):
        return {"results": [hit.answer() for hit in nearest(k, where)], **answer}

    count = max(k, verification.candidates or CANDIDATES)
    hits = _candidates(nearest, where, source.surface, count)
    unit = conditions.units or collection.units or _MM
    verified = _verify(library, source.surface, hits, verification, unit, dispatcher)
    return {"results": verified[:k], **answer}


def comparison(
    library: Library,
    collection: Collection,
    source: Upload | str,
    target: str,
    verification: Verification,
    deviations: bool,
) -> Compare:
    """The task that lays an upload, or a stored shape, on a stored shape."""
    stored = _sample(library, collection, target)
    moved = (
        _sample(library, collection, source)
        if isinstance(source, str)
        else source.in_units(collection.units)
    )
    unit = (moved.options.units if isinstance(moved, Upload) else collection.units) or _MM
    tolerance, allow_scale = verification.tolerance, verification.allow_scale
    return Compare(moved, stored, tolerance, allow_scale, deviations, unit)


def _verify(
    library: Library,
    query: Surface,
    hits: list[Hit],
    verification: Verification,
    unit: Unit,
    dispatcher: Dispatcher,
) -> list[dict[str, Any]]:
    """Best first. Each worker takes a share, and a hit that has just been deleted is left out."""
    found = [(hit, data) for hit in hits if (data := library.store.part(hit.key, "surface"))]
    workers, verified = min(library.engine.settings.workers, len(found)), []
    options = verification.tolerance, verification.allow_scale, unit
    shares = [found[start::workers] for start in range(workers)]
    tasks = [Verify(query, [Stored(data) for _, data in share], *options) for share in shares]
    for share, future in zip(shares, [*map(dispatcher.submit, tasks)], strict=True):
        for (hit, _), (rank, answer) in zip(share, future.result(), strict=True):
            verified.append((rank, hits.index(hit), hit.answer() | {"comparison": answer}))
    return [result for *_, result in sorted(verified)]


def _sample(library: Library, collection: Collection, id: str) -> Stored:
    return Stored(library.store.get(collection, id, "surface").parts["surface"])


def _source(
    library: Library,
    collection: Collection,
    query: Upload | str,
    verify: bool,
    dispatcher: Dispatcher,
) -> Described:
    if isinstance(query, Upload):
        upload, models = query.in_units(collection.units), library.models.of(collection.space)
        return dispatcher.run(Describe(upload, models, to_compare=verify))
    entry = library.store.get(collection, query, "surface")
    surface = Surface.from_bytes(entry.parts["surface"]) if verify else None
    return Described(entry.record.shape, entry.vectors, surface, {})


def _candidates(
    nearest: Callable[[int, Filter], list[Hit]], where: Filter, query: Surface, count: int
) -> list[Hit]:
    """In turn: the nearest in size, in score, and in score among those of about its size."""
    # Where only one of two shapes states its unit, the other has the same or is in millimetres.
    sizes = [(query.size, query.units), (query.size * conversion(query.units, _MM), _MM)]
    misfits, sized = dict[int, float](), dict[int, Hit]()
    for size, units in dict.fromkeys(sizes):
        band = where.sized(size / _SIZE_BAND, size * _SIZE_BAND, units)
        for hit in nearest(max(count, _POOL), band):
            stored = hit.record.shape
            ratio = stored["size"] * conversion(stored["units"], units) / size
            misfits[hit.key], sized[hit.key] = abs(math.log(ratio)) - _SCORE_WEIGHT * hit.score, hit
    drawn = zip_longest(
        sorted(sized.values(), key=lambda hit: misfits[hit.key]),
        nearest(count, where),
        sorted(sized.values(), key=lambda hit: -hit.score),
    )
    return list({hit.key: hit for hit in chain.from_iterable(drawn) if hit}.values())[:count]


def _checked(library: Library, collection: Collection, query: Vector) -> np.ndarray:
    """A vector that names no model is taken for one of the service's default."""
    space, bundles = collection.space, library.engine.bundles
    model = query.model or bundles.find(None, "embed").hash
    if (bundles[model].hash if str(model) in bundles else model) != space.hash:
        raise ConflictError(
            f"The collection holds vectors of the model with the hash {space.hash}, and this one "
            "may be of another. If it is of that model, give the hash as `model`; if not, search "
            "with the file."
        )
    try:
        with np.errstate(all="ignore"):
            vector = np.asarray(query.values, np.float64)
            vector = vector / np.linalg.norm(vector)
        if vector.shape == (space.width,) and np.isfinite(vector).all() and vector.any():
            return vector
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"`vector` must be a list of {space.width} finite numbers, not all zero.")
