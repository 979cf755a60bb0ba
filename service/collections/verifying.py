"""Laying a query on the candidates of a search, on all cores, with the least work that decides.

Each is first laid on whole. Only those that could hold the query are then searched for it as a
piece, and only a fit to a sample that lacks detail is confirmed on the kept file.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NotRequired

from ...model.matching import MATCHES, VERDICTS, Findings, Surface
from ...model.matching.scales import Length, check_share, read_tolerance
from ...model.matching.surfaces.surface import lacks_detail
from ...model.responses import response
from ...model.scenes.locating.queries import ViewQuery
from ...model.shape import Unit
from ..engine.task import Task
from ..engine.tasks.searching import Query, Screen, Verified, Verify, WithoutTables
from ..engine.upload import Stored
from ..errors import NotFoundError
from .candidates import Finder
from .store.records import Collection, Found, Hit, Placed

CANDIDATES = 16
_PIECES_BESIDE_MATCH = 2  # candidates that are still searched for a piece, once one has matched
_SCREENED = 3  # shapes for each candidate, where a scan matches none whole
_CLOSE = 0.01  # an RMSE, over the query's size


@response
class Result(Found):
    comparison: NotRequired[Findings]
    """With `verify`: the query onto this shape, or onto its `component`."""
    component: NotRequired[Placed]
    """With `verify`: the component that the query fits."""
    nearest_component: NotRequired[str]
    """With `verify`: the name of the component that a `different` query was laid on."""
    without_table: NotRequired[bool]
    """The comparison is of the query without a plane that it stands on."""


@dataclass(frozen=True)
class Verification:
    candidates: int | None
    tolerance: float | str | None
    allow_scale: bool

    def length(self, units: Unit | None, collection: Collection) -> Length | None:
        return read_tolerance(self.tolerance, units or collection.units or "mm")


class _Entry(NamedTuple):
    verified: Verified
    hit: Hit
    without_table: bool

    @property
    def rank(self) -> tuple[int, bool, float]:
        """A query is tried without its table only if its fits with the table are in doubt."""
        return self.verified.rank[0], not self.without_table, self.verified.rank[1]


def verified_search(
    finder: Finder, query: Query, k: int, verification: Verification, units: Unit | None
) -> list[Result]:
    """Best first, and each id once."""
    tolerance = verification.length(units, finder.collection)
    check_share(tolerance, query.surface, query.surface.units)
    verifier = _Verifier(finder, tolerance, verification.allow_scale)
    count = max(k, verification.candidates or CANDIDATES)
    hits = finder.candidates(query, count)
    # An assembly's components may have taken the places of other ids.
    ids = {hit.record.id for hit in hits}
    if len(ids) < k and any(hit.component for hit in hits):
        hits += [hit for hit in finder.nearest(k) if hit.record.id not in ids][: k - len(ids)]
    entries = [_Entry(*pair, False) for pair in verifier.verify(query.surface, hits)]
    best_rank = min((entry.verified.rank[0] for entry in entries), default=len(VERDICTS))
    if query.view and best_rank >= VERDICTS.index("partial"):
        tried = {hit.key for hit in hits}
        entries += [_Entry(*pair, False) for pair in verifier.seen_like(query.view, count, tried)]
        entries += _without_table(verifier, query.view, count, entries)
    best: dict[str, _Entry] = {}
    for entry in sorted(entries, key=lambda entry: entry.rank):
        best.setdefault(entry.hit.record.id, entry)
    return [_result(finder, entry) for entry in [*best.values()][:k]]


def _without_table(
    verifier: _Verifier, query: ViewQuery, count: int, entries: list[_Entry]
) -> list[_Entry]:
    """What the query fits once a plane under it is taken away."""
    finder = verifier.finder
    views = finder.dispatcher.run(WithoutTables(query.surface))
    if any(_fits_closely(entry.verified, query.surface) for entry in entries):
        # A piece of table may lie on some large flat shape, and so pass for a piece of it.
        doubted = finder.unlikeness(query) / 2
        views = [view for view in views if finder.unlikeness(view) < doubted]
    for view in views:
        found = verifier.seen_like(view, count, set())
        if fitting := [_Entry(*pair, True) for pair in found if _fits(pair[0])]:
            return fitting
    return []


def _fits(verified: Verified) -> bool:
    return verified.rank[0] < VERDICTS.index("different")


def _fits_closely(verified: Verified, query: Surface) -> bool:
    """The sparse points of a table can pass for strays, or for noise that excuses any fit."""
    findings = verified.findings
    return _fits(verified) and findings["rmse"] < _CLOSE * query.size * findings["scale"]


def _result(finder: Finder, entry: _Entry) -> Result:
    result = Result(**entry.hit.answer(), comparison=entry.verified.findings)
    if placed := finder.library.store.placed(entry.hit):
        if _fits(entry.verified):
            result["component"] = placed
        else:
            result["nearest_component"] = placed["name"]
    if entry.without_table:
        result["without_table"] = True
    return result


@dataclass(frozen=True)
class _Verifier:
    finder: Finder
    tolerance: Length | None
    allow_scale: bool

    def verify(self, query: Surface, hits: list[Hit]) -> list[tuple[Verified, Hit]]:
        """A hit that has just been deleted, or is damaged, is left out."""
        samples = self._samples(hits)
        found = self._run(query, samples, pieces=False)
        found |= self._run(query, {key: samples[key] for key in _may_hold(found)}, pieces=True)
        files = {
            hit.key: kept
            for hit in hits
            if hit.key in found and _fits(found[hit.key]) and lacks_detail(samples[hit.key].sample)
            if (kept := self._kept(hit))
        }
        found |= self._run(query, files, pieces=True)
        return [(found[hit.key], hit) for hit in hits if hit.key in found]

    def seen_like(self, view: ViewQuery, count: int, tried: set[int]) -> list[tuple[Verified, Hit]]:
        """Near twins look alike, so many are screened, and the few that fit best are verified."""
        hits = {hit.key: hit for hit in self.finder.seen_like(view, _SCREENED * count)}
        misfits = self._shared(partial(Screen, view.surface), self._samples(hits.values()))
        best = sorted(misfits, key=misfits.__getitem__)[: count // _SCREENED + 1]
        fitting = [key for key in best if key not in tried and misfits[key] < math.inf]
        return self.verify(view.surface, [hits[key] for key in fitting])

    def _samples(self, hits: Iterable[Hit]) -> dict[int, Stored]:
        store = self.finder.library.store
        return {hit.key: Stored(data) for hit in hits if (data := store.sample(hit.key))}

    def _kept(self, hit: Hit) -> Stored | None:
        with suppress(NotFoundError):
            if hit.record.file.kept and not hit.component:
                return self.finder.library.stored(self.finder.collection, hit.record.id)
        return None

    def _run(self, query: Surface, stored: dict[int, Stored], pieces: bool) -> dict[int, Verified]:
        options = self.tolerance, self.allow_scale, pieces
        found = self._shared(lambda share: Verify(query, share, *options), stored)
        return {key: each for key, each in found.items() if each}

    def _shared[Answer](
        self, task: Callable[[list[Stored]], Task[list[Answer]]], stored: dict[int, Stored]
    ) -> dict[int, Answer]:
        """Each worker takes a share."""
        dispatcher = self.finder.dispatcher
        workers = min(dispatcher.engine.settings.workers, len(stored))
        shares = [[*stored][start::workers] for start in range(workers)]
        futures = [dispatcher.submit(task([stored[key] for key in share])) for share in shares]
        return {
            key: each
            for keys, future in zip(shares, futures, strict=True)
            for key, each in zip(keys, future.result(), strict=True)
        }


def _may_hold(found: dict[int, Verified]) -> list[int]:
    """The keys of those that are worth searching for the query as a piece."""
    matches = [each for each in found.values() if each.findings["verdict"] in MATCHES]
    able = [key for key, each in found.items() if each.may_be_piece]
    if any(each.is_one_body for each in matches):  # so a scan is known to be of all sides
        able = [key for key in able if not found[key].is_one_body]
    able.sort(key=lambda key: -found[key].findings["similarity"])
    return able[:_PIECES_BESIDE_MATCH] if matches else able
