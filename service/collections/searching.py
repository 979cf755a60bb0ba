"""Search by embedding, and then, if asked, verify by alignment."""

from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np

from ...model.errors import InputError
from ...model.geometry.summary import Summary
from ...model.matching.surfaces.surface import lacks_detail
from ...model.responses import response
from ...model.shape import Unit
from ...model.words.settings import HOW_TO_GET
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.comparing import Compare
from ..engine.tasks.searching import Query, ReadQuery, StoredQuery
from ..engine.tasks.shapes import EmbedText
from ..engine.tasks.storing import Describe
from ..engine.upload import Stored, Upload
from ..errors import ConflictError
from .candidates import Finder
from .library import Library, check_model
from .store.catalogue import retried
from .store.filters import Filter
from .store.records import Collection
from .verifying import Result, Verification, verified_search


@response
class Results(TypedDict):
    results: list[Result]
    """Best first."""
    model: str
    shape: NotRequired[Summary]
    """The query, if it was a shape."""


@dataclass(frozen=True)
class Conditions:
    metadata: Filter
    min_size: float | None
    max_size: float | None
    units: Unit | None

    def on(self, collection: Collection) -> Filter:
        return self.metadata.sized(self.min_size, self.max_size, self.units or collection.units)


@dataclass(frozen=True)
class Vector:
    values: Any  # as they were sent
    model: Any


@dataclass(frozen=True)
class Text:
    words: str


@retried
def search(
    library: Library,
    name: str,
    query: Upload | Vector | Text | str,
    k: int,
    conditions: Conditions,
    verification: Verification | None,
    model: str | None,
    dispatcher: Dispatcher,
) -> Results:
    """A query that is a string is a stored id, which is left out of its own results."""
    collection = library.catalogue.get(name)
    answer = Results(results=[], model=collection.space.model)
    if isinstance(query, Text):
        if verification:
            raise InputError("Words cannot be aligned. Send a shape, or leave `verify` out.")
        check_model(collection, model)
        answer["results"] = _by_words(library, collection, query, k, conditions, dispatcher)
        return answer
    if isinstance(query, Vector):
        if verification:
            raise InputError("A vector cannot be aligned. Send the shape, or leave `verify` out.")
        vector, shape = _checked(library, collection, query), None
    else:
        check_model(collection, model)
        verify = bool(verification)
        answer["shape"], vectors, shape = (
            _read(library, collection, query, verify, dispatcher)
            if isinstance(query, Upload)
            else _stored(library, collection, query, verify, dispatcher)
        )
        if collection.space.hash not in vectors:
            raise ConflictError("The collection has just changed its model. Search again.")
        vector = vectors[collection.space.hash]
    own_id = query if isinstance(query, str) else None
    finder = Finder(library, collection, vector, conditions.on(collection), own_id, dispatcher)
    if verification and shape:
        answer["results"] = verified_search(finder, shape, k, verification, conditions.units)
    else:
        answer["results"] = [Result(**hit.answer()) for hit in finder.nearest(k)]
    return answer


def comparison(
    library: Library,
    collection: Collection,
    source: Upload | str,
    target: str,
    verification: Verification,
    deviations: bool,
    units: Unit | None,
) -> Compare:
    """The task that lays an upload, or a stored shape, on a stored shape."""
    moved = (
        library.stored(collection, source)
        if isinstance(source, str)
        else source.in_units(collection.units)
    )
    options = verification.length(units, collection), verification.allow_scale, deviations
    return Compare(moved, library.stored(collection, target), *options)


def _by_words(
    library: Library,
    collection: Collection,
    text: Text,
    k: int,
    conditions: Conditions,
    dispatcher: Dispatcher,
) -> list[Result]:
    """Words lie far from every shape's vector, where the index's nearest lists are no guide."""
    (bundle,) = library.models.of(collection.space).values()
    if not bundle.manifest.words:
        raise InputError(
            f"The collection's model, {bundle.manifest.name}, knows no words. Reindex it with "
            f"`model` set to a bundle that does. {HOW_TO_GET}"
        )
    vector = dispatcher.run(EmbedText(bundle, text.words))
    with dispatcher.timings.stage("search"):
        hits = library.store.search(collection, vector, k, conditions.on(collection), exact=True)
    return [Result(**hit.answer()) for hit in hits]


def _read(
    library: Library, collection: Collection, upload: Upload, verify: bool, dispatcher: Dispatcher
) -> tuple[Summary, dict[str, np.ndarray], Query | None]:
    models = library.models.of(collection.space)
    task = Describe(upload.in_units(collection.units), models, to_compare=verify)
    described, query = dispatcher.run(ReadQuery(task)) if verify else (dispatcher.run(task), None)
    return described.summary, described.vectors, query


def _stored(
    library: Library, collection: Collection, id: str, verify: bool, dispatcher: Dispatcher
) -> tuple[Summary, dict[str, np.ndarray], Query | None]:
    entry = library.store.get(collection, id, "surface")
    stored = Stored(entry.blobs["surface"])
    if verify and lacks_detail(stored.sample):
        stored = library.stored(collection, id)
    query = dispatcher.run(StoredQuery(stored)) if verify else None
    return entry.record.shape, entry.vectors, query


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
    except TypeError, ValueError, OverflowError:
        pass
    raise InputError(f"`vector` must be a list of {space.width} finite numbers, not all zero.")
