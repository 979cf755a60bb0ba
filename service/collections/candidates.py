"""Which stored shapes a query is worth laying on. Only the embedding depends on the model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np

from ...model.scenes.locating.queries import ViewQuery
from ...model.shape import Unit, conversion
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.searching import Query
from .library import Library
from .store.filters import Filter
from .store.records import Collection, Hit

_SIZE_BAND = 1.08  # a scan's noise and strays, or a coarse mesh, move the size by less
_EXACT_BAND = 1.002  # other facets seldom move a mesh's size by more
_POOL = 128
_SCORE_WEIGHT = 0.05  # a score 0.2 higher makes up for a size 1% further off
_MM: Unit = "mm"


@dataclass(frozen=True)
class Finder:
    library: Library
    collection: Collection
    vector: np.ndarray
    where: Filter
    own_id: str | None  # which is left out, with its components
    dispatcher: Dispatcher

    def nearest(
        self, count: int, where: Filter | None = None, components: bool = False
    ) -> list[Hit]:
        """By embedding."""
        search, where = self.library.store.search, self.where if where is None else where
        with self.dispatcher.timings.stage("search"):
            hits = search(
                self.collection, self.vector, count + bool(self.own_id), where, components
            )
        return self._others(hits)[:count]

    def candidates(self, query: Query, count: int) -> list[Hit]:
        """In turn: the nearest in size, in score, and in score among those of about its size.

        A scan draws twice as many by the views that the stored shapes would give.
        """
        sized = self._of_its_size(query)
        rankings = [
            sized,
            self.nearest(count, components=True),
            sorted(sized, key=lambda hit: -hit.score),
        ]
        if query.view:
            seen = self.seen_like(query.view, count)
            rankings = [seen[::2], *rankings[:2], seen[1::2], rankings[2]]
        return _in_turn(rankings)[:count]

    def seen_like(self, view: ViewQuery, count: int) -> list[Hit]:
        rows = self.library.nearest_views(
            self.collection, view.vectors, count + 1, self.dispatcher, self.where, components=True
        )
        nearest = sorted(chain.from_iterable(row.items() for row in rows), key=lambda pair: pair[1])
        keys = [*dict(nearest)][: count + 1]
        return self._others(self.library.store.hits(self.collection, keys, self.vector))[:count]

    def unlikeness(self, view: ViewQuery) -> float:
        """The distance to the nearest view of any stored shape."""
        rows = self.library.nearest_views(
            self.collection, view.vectors, 1, self.dispatcher, self.where, components=True
        )
        return min((distance for row in rows for distance in row.values()), default=math.inf)

    def _of_its_size(self, query: Query) -> list[Hit]:
        """The nearest first, in size and, between meshes, in area."""
        size, units = query.surface.size, query.surface.units
        misfits, hits = dict[int, float](), dict[int, Hit]()
        # Where only one of two shapes states its unit, the other has the same or is in millimetres.
        for length, unit in dict.fromkeys([(size, units), (size * conversion(units, _MM), _MM)]):
            for band in (_SIZE_BAND, _EXACT_BAND) if query.area else (_SIZE_BAND,):
                pool = self.nearest(
                    _POOL, self.where.sized(length / band, length * band, unit), True
                )
                for hit in pool:
                    stored = hit.shape
                    ratio = stored["size"] * conversion(stored["units"], unit) / length
                    misfit = abs(math.log(ratio))
                    if query.area and (area := stored["surface_area"]):
                        misfit += abs(math.log(area / stored["size"] ** 2 / query.area)) / 2
                    misfits[hit.key], hits[hit.key] = misfit - _SCORE_WEIGHT * hit.score, hit
                if len(pool) < _POOL - 1:  # it held all that a narrower band would
                    break
        return sorted(hits.values(), key=lambda hit: misfits[hit.key])

    def _others(self, hits: list[Hit]) -> list[Hit]:
        return [hit for hit in hits if hit.record.id != self.own_id]


def _in_turn(rankings: Iterable[list[Hit]]) -> list[Hit]:
    drawn = chain.from_iterable(zip_longest(*rankings))
    return list({hit.key: hit for hit in drawn if hit}.values())
