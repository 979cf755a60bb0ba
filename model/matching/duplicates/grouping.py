"""Groups of duplicates among many shapes, wherever those are kept.

Shapes are taken in turn. Each is compared with the few representatives whose keys are nearest, and
joins the first that it matches or becomes a representative itself. So near matches never chain, and
the work for one shape does not grow with the library.
"""

import json
import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ...geometry.kernel import Doubles
from ...shape import Unit, conversion
from ..comparing import check_tolerance, compare
from ..surfaces.surface import Surface
from ..verdict import Verdict
from .descriptors import METHOD, Key

__all__ = ["Cache", "Group", "Key", "Member", "find_duplicates"]

_CANDIDATES = 4  # representatives of the same size, and as many of any size
_REACH, _SCALED_REACH = 0.006, 0.002  # between the keys of two duplicates, before their blur
_HELD = 64  # surfaces kept in memory


class Member(NamedTuple):
    name: str
    verdict: Verdict  # same, mirrored or scaled
    scale: float  # how many times as large as the representative it is, after units
    reflected: bool
    deviation: float  # the greatest distance between the two, in the representative's units


class Group(NamedTuple):
    representative: str
    units: Unit | None
    members: list[Member]


class Cache(Protocol):
    """Outcomes by name, as in a dict. A name changes with either shape and with the options."""

    def get(self, name: str, /) -> str | None: ...

    def __setitem__(self, name: str, outcome: str, /) -> None: ...


def find_duplicates(
    keys: Mapping[str, Key],
    fetch: Callable[[str], Surface | None],
    tolerance: float | None = None,
    units: Unit | None = None,
    allow_scale: bool = True,
    cache: Cache | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[Group]:
    """The groups of two or more, largest first. `fetch` gives None for a shape that has gone.

    `tolerance` is in `units` (millimetres if None) for shapes that state theirs, and in their own
    for the rest. `progress` is told the shapes done and their total; it may raise, to stop.
    """
    check_tolerance(tolerance)
    judge = _Judge(keys, lru_cache(_HELD)(fetch), tolerance, units or "mm", allow_scale, cache)
    sized, unsized = _Neighbours(len(keys), 9), _Neighbours(len(keys), 8)
    representatives: list[str] = []
    groups: dict[str, Group] = {}
    # A mesh is the better representative, as distances to it are exact.
    for done, name in enumerate(sorted(keys, key=lambda n: (keys[n].is_cloud, n)), 1):
        key = keys[name]
        place = np.append(key.proportions, math.log(key.radius))
        slack = 3 * (tolerance or 0) * conversion(units, "mm") / key.radius
        near = [(i, gap - _REACH) for i, gap in sized.near(place)]
        near += [(i, gap - _SCALED_REACH) for i, gap in unsized.near(key.proportions)]
        within = (i for i, gap in near if gap <= slack + key.blur_against(keys[representatives[i]]))
        for other in (representatives[i] for i in dict.fromkeys(within)):
            if found := judge.match(name, other):
                groups.setdefault(other, Group(other, found[1], [])).members.append(found[0])
                break
        else:
            representatives.append(name)
            sized.add(place)
            unsized.add(key.proportions)
        if progress:
            progress(done, len(keys))
    return sorted(groups.values(), key=lambda group: (-len(group.members), group.representative))


class _Judge(NamedTuple):
    keys: Mapping[str, Key]
    fetch: Callable[[str], Surface | None]
    tolerance: float | None
    units: Unit
    allow_scale: bool
    cache: Cache | None

    def match(self, name: str, other: str) -> tuple[Member, Unit | None] | None:
        """The shape as a member of the other's group, and the other's units."""
        digests = self.keys[name].digest.hex(), self.keys[other].digest.hex()
        label = " ".join(map(str, (*digests, METHOD, self.tolerance, self.units, self.allow_scale)))
        outcome = None if self.cache is None else self.cache.get(label)
        if outcome is None:
            target = self.fetch(other)
            source = target if digests[0] == digests[1] else self.fetch(name)
            if source is None or target is None:
                return None
            outcome = json.dumps([*self._compare(source, target), target.units])
            if self.cache is not None:
                self.cache[label] = outcome
        verdict, *figures, units = json.loads(outcome)
        if verdict not in ("same", "mirrored", "scaled"):
            return None
        return Member(name, verdict, *figures), units

    def _compare(self, source: Surface, target: Surface) -> tuple[Verdict, float, bool, float]:
        if source is target:
            return "same", 1.0, False, 0.0
        tolerance = self.tolerance and self.tolerance * conversion(self.units, target.units)
        found = compare(source, target, tolerance, self.allow_scale, hasty=True)
        return found.verdict, found.growth, found.reflected, found.deviation


class _Neighbours:
    """Nearest points in a set that grows: a tree of the older points, and a scan of the rest."""

    def __init__(self, capacity: int, dimensions: int) -> None:
        self._points, self._count, self._planted = np.empty((capacity, dimensions)), 0, 0

    def add(self, point: Doubles) -> None:
        self._points[self._count] = point
        self._count += 1
        if self._count - self._planted > 256 + self._planted // 64:
            from scipy.spatial import KDTree

            self._tree, self._planted = KDTree(self._points[: self._count]), self._count

    def near(self, point: Doubles) -> list[tuple[int, float]]:
        """The nearest few, as index and distance, nearest first."""
        indices = np.arange(self._planted, self._count)
        if self._planted:
            indices = np.append(indices, self._tree.query(point, _CANDIDATES)[1])
        offsets = self._points.take(indices, axis=0) - point
        gaps = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        return [(int(indices[i]), float(gaps[i])) for i in gaps.argsort()[:_CANDIDATES]]
