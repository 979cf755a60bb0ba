"""Exact distances to triangles, through a tree of bounding boxes."""

import math

import numpy as np

from ..geometry.kernel import Doubles, Indices, kernel
from .vectors import Vector, cross, dot, minus, put, row, times

_LEAF = 4
_DEPTH = 96
_TOUCHING = 2e-5  # a point this close to a face is on it, and no closer face is looked for


def build_tree(corners: Doubles) -> tuple[Doubles, Indices, Indices]:
    """For (m, 3, 3) triangles: each node's box, its span of the order, and that order of faces.

    An inner node's span is its first child, and then 0.
    """
    a, b, c = corners.transpose(1, 0, 2)
    bounds = np.hstack([np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)])
    boxes, spans = np.empty((2 * len(corners), 6)), np.zeros((2 * len(corners), 2), np.int32)
    order = np.arange(len(corners), dtype=np.int32)
    count = _split(bounds, boxes, spans, order, np.zeros(len(boxes), np.int32))
    return boxes[:count], spans[:count], order


@kernel
def _split(bounds: Doubles, boxes: Doubles, spans: Indices, order: Indices, depths: Indices) -> int:
    spans[0, 1] = len(order)
    node, count = 0, 1
    while node < count:
        start, end = spans[node, 0], spans[node, 1]
        widest, axis, middle = -1.0, 0, 0.0
        for k in range(3):
            low = first = math.inf
            high = last = -math.inf
            for i in range(start, end):
                a, b = bounds[order[i], k], bounds[order[i], k + 3]
                low, high = min(low, a), max(high, b)
                first, last = min(first, a + b), max(last, a + b)
            boxes[node, k], boxes[node, k + 3] = low, high
            if last - first > widest:
                widest, axis, middle = last - first, k, (first + last) / 2
        if end - start > _LEAF:
            cut = start
            for i in range(start, end):
                if bounds[order[i], axis] + bounds[order[i], axis + 3] < middle:
                    order[i], order[cut] = order[cut], order[i]
                    cut += 1
            if not start < cut < end or depths[node] > _DEPTH - 40:
                cut = (start + end) // 2
            spans[count, 0], spans[count, 1] = start, cut
            spans[count + 1, 0], spans[count + 1, 1] = cut, end
            depths[count] = depths[count + 1] = depths[node] + 1
            spans[node, 0], spans[node, 1] = count, 0
            count += 2
        node += 1
    return count


@kernel
def closest_faces(
    points: Doubles,
    corners: Doubles,
    normals: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
) -> tuple[Doubles, Doubles, Indices]:
    """Each point's distance, its direction from the surface, and the face that it is nearest."""
    distances, directions = np.empty(len(points)), np.empty((len(points), 3))
    found = np.empty(len(points), np.int32)
    stack, gaps = np.empty(_DEPTH, np.int32), np.empty(_DEPTH)
    vertices = corners.reshape(-1, 3)
    for i in range(len(points)):
        p = row(points, i)
        best, offset, nearest = math.inf, p, 0
        stack[0], gaps[0], top = 0, 0.0, 1
        while top and best > _TOUCHING**2:
            top -= 1
            if gaps[top] >= best:
                continue
            start, end = spans[stack[top], 0], spans[stack[top], 1]
            if end == 0:
                left = right = 0.0
                for k in range(3):
                    left += max(boxes[start, k] - p[k], p[k] - boxes[start, k + 3], 0.0) ** 2
                    right += (
                        max(boxes[start + 1, k] - p[k], p[k] - boxes[start + 1, k + 3], 0.0) ** 2
                    )
                stack[top], gaps[top] = start + (left <= right), max(left, right)
                stack[top + 1], gaps[top + 1] = start + (left > right), min(left, right)
                top += 2
            for j in range(start, end):
                face = int(order[j])
                a, normal = row(vertices, 3 * face), row(normals, face)
                if dot(minus(p, a), normal) ** 2 < best:
                    b, c = row(vertices, 3 * face + 1), row(vertices, 3 * face + 2)
                    away = _from_triangle(p, a, b, c, normal)
                    if dot(away, away) < best:
                        best, offset, nearest = dot(away, away), away, face
        distances[i], found[i] = math.sqrt(best), nearest
        put(directions, i, times(offset, 1 / distances[i]) if best else row(normals, nearest))
    return distances, directions, found


@kernel
def _from_triangle(p: Vector, a: Vector, b: Vector, c: Vector, normal: Vector) -> Vector:
    """The offset of p from the nearest point of a triangle."""
    offset, best = times(normal, dot(minus(p, a), normal)), math.inf
    for _ in range(3):
        side, away = minus(b, a), minus(p, a)
        if dot(cross(side, away), normal) <= 0:
            along = min(max(dot(away, side) / (dot(side, side) + 1e-60), 0.0), 1.0)
            away = minus(away, times(side, along))
            if dot(away, away) < best:
                offset, best = away, dot(away, away)
        a, b, c = b, c, a
    return offset
