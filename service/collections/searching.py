"""Search by embedding, and then, if asked, verify by alignment."""

from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from ...model.comparison import Comparison, Surface, compare
from ...model.errors import InputError
from ...model.geometry.summary import Summary
from ...model.shape import Unit, conversion
from ..errors import ConflictError
from ..metrics import Timings
from ..upload import Upload
from .embedding import Embedded, embed
from .filters import Filter
from .library import Library, check_model, retried
from .records import Collection, Hit

CANDIDATES = 16
_SIZE_BAND = 1.08  # a scan's noise and strays, or a coarse mesh, move the size by less
_POOL = 256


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
    timings: Timings,
) -> dict[str, Any]:
    """A query that is a string is a stored id, which is left out of its own results."""
    collection = library.catalogue.get(name)
    where, answer = conditions.on(collection), dict[str, Any](model=collection.space.model)
    own_id = query if isinstance(query, str) else None

    def nearest(count: int, where: Filter) -> list[Hit]:
        with timings.stage("search"):
            hits = library.store.search(collection, vector, count + bool(own_id), where)
        return [hit for hit in hits if hit.record.id != own_id][:count]

    if isinstance(query, Vector):
        if verification:
            raise InputError("A vector cannot be aligned. Send the shape, or leave `verify` out.")
        vector, source = _checked(library, collection, query), None
    else:
        check_model(collection, model)
        source = _source(library, collection, query, bool(verification), timings)
        if (found := source.vectors.get(collection.space.hash)) is None:
            raise ConflictError("The collection has just changed its model. Search again.")
        vector, answer["shape"] = found, source.summary
    if not (verification and source and source.surface):
        return {"results": [hit.answer() for hit in nearest(k, where)], **answer}

    # The embedding is blind to size, so the nearest of about the right size are drawn too.
    count, size = max(k, verification.candidates or CANDIDATES), source.surface.size
    band = where.sized(size / _SIZE_BAND, size * _SIZE_BAND, source.summary["units"])
    sized = nearest(max(count, _POOL), band)
    by_size = sorted(sized, key=lambda hit: _misfit(source.summary, hit, sized[0].score))
    drawn = chain.from_iterable(zip_longest(by_size, nearest(count, where), sized))
    verified = []
    for hit in list({hit.key: hit for hit in drawn if hit}.values())[:count]:
        if data := library.store.part(hit.key, "surface"):  # else it has just been deleted
            with timings.stage("alignment"):
                comparison = compare(
                    source.surface,
                    Surface.from_bytes(data),
                    verification.tolerance,
                    verification.allow_scale,
                )
            verified.append((comparison, hit))
    verified.sort(key=lambda pair: pair[0].rank)
    results = [hit.answer() | {"comparison": found.answer()} for found, hit in verified[:k]]
    return {"results": results, **answer}


def compare_with(
    library: Library,
    collection: Collection,
    source: Upload | str,
    target: str,
    verification: Verification,
    timings: Timings,
) -> Comparison:
    """Lay an upload, or a stored shape, on a stored shape."""
    stored = _surface(library, collection, target)
    if isinstance(source, str):
        surface = _surface(library, collection, source)
    else:
        upload = replace(source, units=source.units or collection.units)
        surface = library.engine.read(upload, Surface.of, timings)
    with timings.stage("alignment"):
        return compare(surface, stored, verification.tolerance, verification.allow_scale)


def _surface(library: Library, collection: Collection, id: str) -> Surface:
    return Surface.from_bytes(library.store.get(collection, id, "surface").parts["surface"])


def _source(
    library: Library, collection: Collection, query: Upload | str, verify: bool, timings: Timings
) -> Embedded:
    if isinstance(query, Upload):
        upload = replace(query, units=query.units or collection.units)
        models = library.model_of(collection)
        return embed(library.engine, upload, models, timings, to_compare=verify)
    entry = library.store.get(collection, query, "surface")
    surface = Surface.from_bytes(entry.parts["surface"]) if verify else None
    return Embedded(entry.record.shape, entry.vectors, surface, {})


def _misfit(query: Summary, hit: Hit, best_score: float) -> float:
    """Small for a hit that is near in size, and not far behind in score."""
    stored = hit.record.shape
    ratio = stored["size"] * conversion(stored["units"], query["units"]) / query["size"]
    return abs(np.log(ratio)) + 0.05 * (best_score - hit.score)


def _checked(library: Library, collection: Collection, query: Vector) -> np.ndarray:
    """A vector that names no model is taken for one of the service's default."""
    space, model = collection.space, query.model or library.engine.model(None, "embed").bundle.hash
    loaded = library.engine.models.get(str(model))
    if (loaded.bundle.hash if loaded else model) != space.hash:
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
