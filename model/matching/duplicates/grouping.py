"""Groups of duplicates among many shapes, wherever those are kept.

Shapes are taken in turn. Each is compared with the few representatives whose keys are nearest, and
joins the first that it matches or becomes a representative itself. So near matches never chain, and
the work for one shape does not grow with the library.

So that all cores can compare, a few dozen shapes are first taken in turn on the guess that each
pair not yet compared matches. Those pairs are then compared, and the turn is taken again, until it
needs no guess. The groups are the same as if the pairs had been compared one by one.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

import numpy as np

from ...errors import InputError
from ...geometry.kernel import Doubles
from ...responses import response
from ...shape import Unit
from ..comparing import compare
from ..inspection.extremes import greatest_distance
from ..scales import Length, read_tolerance
from ..surfaces.surface import Surface
from ..verdict import MATCHES, Verdict
from .descriptors import METHOD, Key

_CANDIDATES = 4  # representatives of the same size, and as many of any size
_REACH, _SCALED_REACH = 0.006, 0.002  # between the keys of two duplicates, before their blur
_MAX_TOLERANCE = 0.3  # of the usual RMS radius, which is about a third of the size
_WINDOW = 64  # shapes taken in turn together


@response
class Duplicate(TypedDict):
    name: str
    verdict: Literal["same", "mirrored", "scaled"]
    scale: float
    """How many times as large as the representative it is, after units."""
    reflected: bool
    deviation: float
    """The greatest distance from the representative, in its units."""


@response
class Group(TypedDict):
    representative: str
    """The shape that each member was verified against."""
    units: Unit | None
    members: list[Duplicate]


def names_in(group: Group) -> list[str]:
    return [group["representative"], *(member["name"] for member in group["members"])]


@dataclass(frozen=True)
class Criteria:
    """`tolerance` is in `units`, unless it carries its own."""

    tolerance: float | str | None = None
    units: Unit = "mm"
    allow_scale: bool = True

    def __post_init__(self) -> None:
        read_tolerance(self.tolerance)

    @property
    def length(self) -> Length | None:
        return read_tolerance(self.tolerance, self.units)


class Outcome(NamedTuple):
    """A member's fields, and the representative's units."""

    verdict: Verdict
    scale: float = 1.0
    reflected: bool = False
    deviation: float = 0.0
    units: Unit | None = None


class Cache(Protocol):
    """Outcomes by name, as in a dict. A name changes with either shape and with the options."""

    def get(self, name: str, /) -> str | None: ...

    def __setitem__(self, name: str, outcome: str, /) -> None: ...


def judge(source: Surface, target: Surface, criteria: Criteria) -> Outcome:
    if source.size == target.size and Key.digest_of(source) == Key.digest_of(target):
        return Outcome("same", units=target.units)
    found = compare(source, target, criteria.length, criteria.allow_scale, hasty=True)
    deviation = greatest_distance(found) if found.verdict in MATCHES else 0.0
    return Outcome(found.verdict, found.growth, found.reflected, deviation, target.units)


def group(
    keys: Mapping[str, Key],
    judge_all: Callable[[list[tuple[str, str]]], Iterable[Outcome | None]],
    criteria: Criteria,
    cache: Cache | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> list[Group]:
    """The groups of two or more, largest first.

    `judge_all` gives what `judge` says of each pair of names, or None if either has gone.
    `progress` is told the shapes done and their total; it may raise, to stop.
    """
    _check_tolerance(criteria, keys)
    outcomes = _Outcomes(keys, criteria, {} if cache is None else cache)
    representatives, groups = _Representatives(keys, criteria), dict[str, Group]()
    # A mesh is the better representative, as distances to it are exact.
    names = sorted(keys, key=lambda name: (keys[name].is_cloud, name))
    for start in range(0, len(names), _WINDOW):
        while True:
            joined = _take_in_turn(names[start : start + _WINDOW], representatives, outcomes)
            if not (pairs := outcomes.take_guesses()):
                break
            representatives.undo()
            for pair, outcome in zip(pairs, judge_all(pairs), strict=True):
                outcomes.learn(pair, outcome)
                progress(start, len(names))
        representatives.commit()
        for name, other, (verdict, scale, reflected, deviation, units) in joined:
            groups.setdefault(other, Group(representative=other, units=units, members=[]))
            groups[other]["members"].append(
                Duplicate(
                    name=name,
                    verdict=verdict,
                    scale=scale,
                    reflected=reflected,
                    deviation=deviation,
                )
            )
        progress(min(start + _WINDOW, len(names)), len(names))
    return sorted(
        groups.values(), key=lambda group: (-len(group["members"]), group["representative"])
    )


def _check_tolerance(criteria: Criteria, keys: Mapping[str, Key]) -> None:
    if criteria.length and keys:
        length, radius = criteria.length.to("mm"), np.median([key.radius for key in keys.values()])
        if length > _MAX_TOLERANCE * radius:
            raise InputError(
                f"A tolerance of {length:.3g} mm is too large a share of parts that are about "
                f"{3 * radius:.2g} mm across. Write it with its unit, such as 0.1mm, and give "
                "`units` for files that state none."
            )


def _take_in_turn(
    names: list[str], representatives: _Representatives, outcomes: _Outcomes
) -> list[tuple[str, str, Any]]:
    """Each shape that joins a representative, with it and their outcome."""
    joined = []
    for name in names:
        for other in representatives.near(name):
            outcome = outcomes.of((name, other))
            if outcome and outcome.verdict in MATCHES:
                joined.append((name, other, outcome))
                break
        else:
            representatives.add(name)
    return joined


class _Outcomes:
    def __init__(self, keys: Mapping[str, Key], criteria: Criteria, cache: Cache) -> None:
        self._keys, self._cache = keys, cache
        self._options = f"{METHOD} {' '.join(map(str, vars(criteria).values()))}"
        self._gone: set[tuple[str, str]] = set()
        self._known: dict[str, Outcome] = {}  # a cache may forget
        self._guesses: dict[str, tuple[str, str]] = {}

    def of(self, pair: tuple[str, str]) -> Outcome | None:
        if pair in self._gone:
            return None
        if (label := self._label(pair)) not in self._known:
            if (text := self._cache.get(label)) is None:
                self._guesses.setdefault(label, pair)
                return Outcome("same")
            self._known[label] = Outcome(*json.loads(text))
        return self._known[label]

    def take_guesses(self) -> list[tuple[str, str]]:
        pairs, self._guesses = [*self._guesses.values()], {}
        return pairs

    def learn(self, pair: tuple[str, str], outcome: Outcome | None) -> None:
        if outcome is None:
            self._gone.add(pair)
        else:
            label = self._label(pair)
            self._known[label], self._cache[label] = outcome, json.dumps(outcome)

    def _label(self, pair: tuple[str, str]) -> str:
        return " ".join([*(self._keys[name].digest.hex() for name in pair), self._options])


class _Representatives:
    def __init__(self, keys: Mapping[str, Key], criteria: Criteria) -> None:
        self._keys, self._names, self._committed = keys, list[str](), 0
        self._slack = 3 * criteria.length.to("mm") if criteria.length else 0.0
        self._sized, self._unsized = _Neighbours(len(keys), 9), _Neighbours(len(keys), 8)

    def near(self, name: str) -> list[str]:
        key = self._keys[name]
        near = [(self._names[i], gap - _REACH) for i, gap in self._sized.near(_place(key))]
        unsized = self._unsized.near(key.proportions)
        near += [(self._names[i], gap - _SCALED_REACH) for i, gap in unsized]
        slack = self._slack / key.radius
        within = (n for n, gap in near if gap <= slack + key.blur_against(self._keys[n]))
        return [*dict.fromkeys(within)]

    def add(self, name: str) -> None:
        self._names.append(name)
        self._sized.add(_place(self._keys[name]))
        self._unsized.add(self._keys[name].proportions)

    def commit(self) -> None:
        self._committed = len(self._names)
        self._sized.plant()
        self._unsized.plant()

    def undo(self) -> None:
        del self._names[self._committed :]
        self._sized.count = self._unsized.count = self._committed


def _place(key: Key) -> Doubles:
    return np.append(key.proportions, math.log(key.radius))


class _Neighbours:
    """Nearest points in a set that grows: a tree of the older points, and a scan of the rest."""

    def __init__(self, capacity: int, dimensions: int) -> None:
        self._points, self.count, self._planted = np.empty((capacity, dimensions)), 0, 0

    def add(self, point: Doubles) -> None:
        self._points[self.count] = point
        self.count += 1

    def plant(self) -> None:
        """Move the points into the tree, if there are enough. They can then not be taken back."""
        if self.count - self._planted > 256 + self._planted // 64:
            from scipy.spatial import KDTree

            self._tree, self._planted = KDTree(self._points[: self.count]), self.count

    def near(self, point: Doubles) -> list[tuple[int, float]]:
        """The nearest few, as index and distance, nearest first."""
        indices = np.arange(self._planted, self.count)
        if self._planted:
            indices = np.append(indices, self._tree.query(point, _CANDIDATES)[1])
        offsets = self._points.take(indices, axis=0) - point
        gaps = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return [(int(indices[i]), float(gaps[i])) for i in gaps.argsort()[:_CANDIDATES]]
