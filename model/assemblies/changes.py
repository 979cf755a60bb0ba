"""Which components were added, removed, moved or changed between two assemblies."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import numpy as np

from ..errors import LimitError
from ..geometry.kernel import Doubles
from ..limits import Limits
from ..matching import Comparison, compare
from ..matching.fit import measure_fit
from ..matching.tolerances import Tolerance
from ..responses import response
from ..shape import Shape
from .bill import Item, find_components
from .congruence import Catalogue, Piece

_STILL = 0.0025  # of a component's size: the shift that is no move, unless a tolerance is given
_REMESHED, _REMESHED_TRIED = 0.03, 3  # how far apart two meshes of one part can have their keys
_ANCHORS = 8  # components, and placements of each, that propose how the assemblies lie
_REPLACED = 0.3  # of its size: how near a component stands to the one that it replaces
_MAX_PAIRS = 4_000_000

Pair = tuple["_Placement", "_Placement"]


@response
class Change(TypedDict):
    name: str
    count: int
    centres: list[list[float]]
    """Of each placement, in the target's coordinates."""
    source_name: NotRequired[str]
    source_centres: NotRequired[list[list[float]]]
    """Where the source has each moved or changed one, in the target's coordinates."""


@response
class Changes(TypedDict):
    unchanged: int
    """Placements that both have."""
    added: list[Change]
    """Only in the target."""
    removed: list[Change]
    """Only in the source."""
    moved: list[Change]
    changed: list[Change]
    """Another shape, under the same name or in the same place."""
    transform: list[list[float]]
    """4x4, from the source to the target: the pose that leaves the most components in place."""


@dataclass(frozen=True, eq=False)
class _Placement:
    name: str
    kind: int  # the same for the same part, in either assembly
    piece: Piece
    pose: Doubles  # (4, 4), of the piece
    onto: Doubles  # (4, 4), from the first mesh of its kind to the piece

    @property
    def centre(self) -> Doubles:
        return self.pose[:3, :3] @ self.piece.centre + self.pose[:3, 3]


def compare_components(
    source: Shape,
    target: Shape,
    comparison: Comparison,
    limits: Limits,
    tolerance: float | None = None,
) -> Changes | None:
    """None unless both are assemblies, within the limit on components."""
    try:
        old = find_components(source, limits)
        return compare_items(old, old and find_components(target, limits), comparison, tolerance)
    except LimitError:
        return None


def compare_items(
    source: list[Item], target: list[Item], comparison: Comparison, tolerance: float | None = None
) -> Changes | None:
    """`comparison` is of the whole source and target, and `tolerance` in the target's units."""
    if not source or not target:
        return None
    scale = comparison.scale if comparison.verdict == "scaled" else comparison.unit_factor
    old, new = _placements([_scaled(each, scale, target[0]) for each in source], target, tolerance)
    pose = _common_pose(old, new, comparison, tolerance)
    old = [replace(each, pose=pose @ each.pose) for each in old]

    def take(pairs: list[Pair]) -> list[Pair]:
        taken = {each for pair in pairs for each in pair}
        old[:], new[:] = ([each for each in side if each not in taken] for side in (old, new))
        return pairs

    unchanged = take(_in_place(old, new, tolerance))
    moved = take(_paired(old, new, lambda each: (each.kind, each.name)))
    moved += take(_paired(old, new, lambda each: each.kind))
    changed = take([pair for pair in _paired(old, new, lambda each: each.name) if _is_named(pair)])
    changed += take(_paired(old, new, lambda _: None, _REPLACED))
    return Changes(
        unchanged=len(unchanged),
        added=_listed([(None, each) for each in new]),
        removed=_listed([(None, each) for each in old]),
        moved=_listed(list(moved)),
        changed=_listed(list(changed)),
        transform=(pose @ np.diag([scale, scale, scale, 1])).tolist(),
    )


def _scaled(item: Item, scale: float, like: Item) -> Item:
    transforms = item.transforms.copy()
    transforms[:, :3, 3] *= scale
    shape = replace(item.shape, points=item.shape.points * scale, units=like.shape.units)
    return Item(shape, item.size * scale, transforms, item.names)


def _placements(
    source: list[Item], target: list[Item], tolerance: float | None
) -> tuple[list[_Placement], list[_Placement]]:
    """A part that only the source has may be one that only the target has, meshed anew."""
    catalogue = Catalogue()
    new, old = (
        [(item, piece, *catalogue.add(piece)) for item in side if (piece := Piece.of(item.shape))]
        for side in (target, source)
    )
    kinds = {kind for _, _, kind, _ in new}
    unmatched = kinds - {kind for _, _, kind, _ in old}
    for at, (item, piece, kind, _) in enumerate(old):
        near = [] if kind in kinds else catalogue.nearest(piece, _REMESHED)
        for other in [each for each in near if each in unmatched][:_REMESHED_TRIED]:
            found = compare(catalogue.parts[other].surface, piece.surface, tolerance, hasty=True)
            if found.verdict == "same":
                old[at] = item, piece, other, found.transform
                break
    before, after = (
        [
            _Placement(name, kind, piece, pose, onto)
            for item, piece, kind, onto in side
            for name, pose in zip(item.names, item.transforms, strict=True)
        ]
        for side in (old, new)
    )
    return before, after


def _common_pose(
    old: list[_Placement], new: list[_Placement], comparison: Comparison, tolerance: float | None
) -> Doubles:
    """Of equally good poses, the files' own coordinates win, and then the largest component's."""
    from scipy.spatial import KDTree

    poses = [np.eye(4)]
    shared = sorted(_groups(old, new, lambda each: each.kind), key=lambda g: -g[0][0].piece.size)
    for (anchor, *_), partners in shared[:_ANCHORS]:
        back = np.linalg.inv(anchor.pose @ anchor.onto)
        poses += [each.pose @ each.onto @ back for each in partners[:_ANCHORS]]
    if not comparison.reflected:
        poses.append(comparison.transform @ np.diag([1 / comparison.scale] * 3 + [1]))
    stack, scores = np.array(poses), np.zeros(len(poses))
    for before, after in shared:
        centres = _centres(before) @ stack[:, :3, :3].mT + stack[:, None, :3, 3]
        gaps = KDTree(_centres(after)).query(centres)[0]
        scores += (gaps <= _reach(before[0], tolerance)).sum(axis=1)
    return poses[scores.argmax()]


def _in_place(old: list[_Placement], new: list[_Placement], tolerance: float | None) -> list[Pair]:
    """Equal parts that fill the same space. A turn that a part's symmetry hides is no move."""
    from scipy.spatial import KDTree

    pairs: dict[_Placement, _Placement] = {}
    known: dict[tuple[Piece, Piece, bytes], bool] = {}

    def coincide(before: _Placement, after: _Placement) -> bool:
        motion = np.linalg.inv(after.pose) @ before.pose
        turn = (motion @ before.onto - after.onto)[:3, :3]
        shift = np.linalg.norm(after.centre - before.centre)
        if shift + np.linalg.norm(turn) * before.piece.size / 2 <= _reach(before, tolerance):
            return True
        source, target = before.piece.surface, after.piece.surface
        pose = np.linalg.inv(target.placement) @ motion @ source.placement
        key = before.piece, after.piece, np.rint(pose * 1e4).astype(int).tobytes()
        if key not in known:
            local = Tolerance(tolerance / target.size) if tolerance else None
            known[key] = measure_fit(source, target, pose, local, None).matches
        return known[key]

    for before, after in _groups(old, new, lambda each: each.kind):
        # Another mesh of a part has its centre in a slightly different place.
        reach = 2 * _reach(before[0], tolerance)
        near = KDTree(_centres(after)).query_ball_point(_centres(before), reach)
        for one, rows in zip(before, near, strict=True):
            free = [after[row] for row in rows if after[row] not in pairs][:_ANCHORS]
            if other := next((each for each in free if coincide(one, each)), None):
                pairs[other] = one
    return [(one, other) for other, one in pairs.items()]


def _paired(
    old: list[_Placement],
    new: list[_Placement],
    key: Callable[[_Placement], Hashable],
    reach: float | None = None,
) -> list[Pair]:
    """Placements with equal keys, paired so that they lie closest.

    With `reach`, only those of about one size that stand within that share of it.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    pairs: list[Pair] = []
    for before, after in _groups(old, new, key):
        if len(before) * len(after) > _MAX_PAIRS:
            pairs += [] if reach else zip(before, after, strict=False)
            continue
        gaps = cdist(_centres(before), _centres(after))
        allowed = np.ones(gaps.shape, bool)
        if reach:
            sizes = np.ix_(*([each.piece.size for each in side] for side in (before, after)))
            larger, smaller = np.maximum(*sizes), np.minimum(*sizes)
            gaps = (gaps + (larger - smaller) / 2) / larger
            allowed = gaps < reach
        rows, columns = linear_sum_assignment(np.where(allowed, gaps, 1))
        pairs += [
            (before[i], after[j]) for i, j in zip(rows, columns, strict=True) if allowed[i, j]
        ]
    return pairs


def _groups(
    old: list[_Placement], new: list[_Placement], key: Callable[[_Placement], Hashable]
) -> Iterator[tuple[list[_Placement], list[_Placement]]]:
    """For each key that both sides have, their placements."""
    groups: dict[Hashable, tuple[list[_Placement], list[_Placement]]] = {}
    for side, placements in enumerate((old, new)):
        for each in placements:
            groups.setdefault(key(each), ([], []))[side].append(each)
    return filter(all, groups.values())


def _is_named(pair: Pair) -> bool:
    """The numbers that bodies get say nothing of which is which."""
    return not pair[0].name.removeprefix("body ").isdigit()


def _reach(placement: _Placement, tolerance: float | None) -> float:
    return max(tolerance or _STILL * placement.piece.size, placement.piece.tolerance)


def _centres(placements: list[_Placement]) -> Doubles:
    return np.array([each.centre for each in placements])


def _listed(pairs: list[tuple[_Placement | None, _Placement]]) -> list[Change]:
    changes: dict[Hashable, Change] = {}
    for before, after in pairs:
        key = after.name, after.kind, before and before.name
        change = changes.setdefault(key, Change(name=after.name, count=0, centres=[]))
        change["count"] += 1
        change["centres"].append(after.centre.tolist())
        if before:
            change["source_name"] = before.name
            change.setdefault("source_centres", []).append(before.centre.tolist())
    return list(changes.values())
