"""Each point's nearest others, exactly. The points of a leaf share one walk through the tree."""

import numpy as np

from ..geometry.kernel import Doubles, Indices, kernel
from ..matching.surfaces.tree import Tree, closest_points

_LEAF = 24
_WIDER = 1.7  # a leaf's squared reach, over what its first point needs
_MOST_NEAR, _MOST_WITHIN = 1024, 64  # points by a leaf, and within reach of a point
_TIES = 3  # further points that may be as near as the last


def nearest(points: Doubles, count: int) -> tuple[Doubles, Indices]:
    """Of `count` points or more: the distance to the last of each one's nearest, and them in order.

    A point is its own nearest. A sensor's grid makes many distances equal. So that a pose's
    rounding does not choose among those, they are compared in single precision, and then by index.
    """
    scale = 2.0 ** np.frexp(max(points.max(), -points.min()))[1]  # so that no square overflows
    points = points / scale
    tree = Tree.of(points, points, _LEAF)
    cloud = points.take(tree.order, axis=0)
    leaves = np.flatnonzero(tree.spans[:, 1])
    reaches = _WIDER * closest_points(cloud[tree.spans[leaves, 0]], count, cloud, *tree)[0][:, -1]
    found = np.full((len(points), count), -1, np.int32)
    _by_leaf(cloud, *tree, leaves, reaches, found)
    missed = np.flatnonzero(found[:, 0] < 0)
    squares, rows = closest_points(points[missed], min(count + _TIES, len(points)), cloud, *tree)
    order = np.lexsort((rows, squares.astype(np.float32)))[:, :count]
    found[missed] = np.take_along_axis(rows, order, axis=1)
    lines = points.take(found[:, -1], axis=0) - points
    return scale * np.sqrt(np.einsum("ij,ij->i", lines, lines)), found


@kernel
def _by_leaf(
    cloud: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
    leaves: np.ndarray,
    reaches: Doubles,
    found: Indices,
) -> None:
    """A point with too few or too many others within its leaf's reach is left as it is."""
    near, rows = np.empty((4, _MOST_NEAR + 1)), np.empty(_MOST_NEAR + 1, np.int32)
    close, names = np.empty(_MOST_NEAR + 1, np.float32), np.empty(_MOST_NEAR + 1, np.int32)
    stack, count = np.empty(len(boxes) + 1, np.int32), found.shape[1]
    for leaf, reach in zip(leaves, reaches):  # noqa: B905, as Numba has no `strict`
        size = _gather(cloud, boxes, spans, order, leaf, reach, stack, near, rows)
        for i in range(spans[leaf, 0], spans[leaf, 1]):
            x, y, z, held = cloud[i, 0], cloud[i, 1], cloud[i, 2], 0
            for j in range(size):
                near[3, j] = (near[0, j] - x) ** 2 + (near[1, j] - y) ** 2 + (near[2, j] - z) ** 2
            for j in range(size):
                close[np.uint32(held)], names[np.uint32(held)] = near[3, j], rows[j]
                held += near[3, j] < reach
            for j in range(held if count <= held <= _MOST_WITHIN else 0):
                rank, own, name = 0, close[j], names[j]
                for k in range(held):
                    rank += (close[k] < own) | ((close[k] == own) & (names[k] < name))
                if rank < count:
                    found[order[i], rank] = name


@kernel
def _gather(
    cloud: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
    leaf: int,
    reach: float,
    stack: Indices,
    near: Doubles,
    rows: Indices,
) -> int:
    """Write the points of the leaves within reach of one. Returns their count, or 0 if too many."""
    stack[0], top, size = 0, 1, 0
    while top:
        top -= 1
        node, square = stack[top], 0.0
        for k in range(3):
            gap = max(boxes[node, k] - boxes[leaf, k + 3], boxes[leaf, k] - boxes[node, k + 3], 0.0)
            square += gap * gap
        start, end = spans[node, 0], spans[node, 1]
        if square > reach:
            continue
        if end == 0:
            stack[top], stack[top + 1] = start, start + 1
            top += 2
        if size + end - start > _MOST_NEAR:
            return 0
        for j in range(start, end):
            near[0, size], near[1, size], near[2, size] = cloud[j, 0], cloud[j, 1], cloud[j, 2]
            rows[size] = order[j]
            size += 1
    return size
