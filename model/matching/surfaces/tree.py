"""Exact distances to triangles and to points, through a tree of bounding boxes."""

import math
from typing import NamedTuple, Self

import numpy as np

from ...geometry.kernel import Doubles, Indices, kernel
from .vectors import Vector, cross, dot, minus, put, row, times

_DEPTH = 96
_MANY, _BATCH, _LISTED = 50_000, 64, 48  # points, points and faces
_COPLANAR = 2e-7  # another plane must be this much closer than the face that a point is over


class Tree(NamedTuple):
    boxes: Doubles  # (nodes, 6), the low corner and the high one
    spans: Indices  # (nodes, 2): a leaf's part of the order; another node's first child, and 0
    order: Indices

    @classmethod
    def of(cls, lows: Doubles, highs: Doubles, leaf: int) -> Self:
        """Around things with those bounds, with at most `leaf` of them to a leaf."""
        boxes, spans = np.empty((2 * len(lows), 6)), np.zeros((2 * len(lows), 2), np.int32)
        order, depths = np.arange(len(lows), dtype=np.int32), np.zeros(len(boxes), np.int32)
        count = _split(np.hstack([lows, highs]), leaf, boxes, spans, order, depths)
        return cls(boxes[:count], spans[:count], order)


@kernel
def _split(
    bounds: Doubles, leaf: int, boxes: Doubles, spans: Indices, order: Indices, depths: Indices
) -> int:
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
        if end - start > leaf:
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
    enough: float,
    corners: Doubles,
    normals: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
) -> tuple[Doubles, Doubles, Indices]:
    """Each point's signed distance, its direction from the surface, and its nearest face.

    Any face that is within `enough` passes for the nearest. Many points are taken to be in spatial
    order, and each batch of them shares a list of the faces around it.
    """
    heights, directions = np.empty(len(points)), np.empty((len(points), 3))
    found = np.empty(len(points), np.int32)
    stack, gaps = np.empty(_DEPTH, np.int32), np.empty(_DEPTH)
    vertices, nearest = corners.reshape(-1, 3), 0
    listed, count, centre, reach = np.empty(_LISTED + 1, np.int32), 0, (0.0, 0.0, 0.0), 0.0
    for i in range(len(points)):
        if len(points) >= _MANY and i % _BATCH == 0:
            centre, reach = _ball(points[i : i + _BATCH])
            count = _faces_in(centre, reach, vertices, normals, boxes, spans, order, stack, listed)
            count, reach = (0, 0.0) if count > _LISTED else (count, reach)
        p = row(points, i)
        best, bound, offset = math.inf, math.inf, p
        # First the face of the point before, then the list, and then what the list may lack.
        listed[count], start, end = nearest, -count - 1, 0
        inside = max(reach - math.sqrt(dot(minus(p, centre), minus(p, centre))), 0.0)
        stack[0], gaps[0], top = 0, inside * inside, 1
        while True:
            for j in range(start, end):
                face = int(order[j] if j >= 0 else listed[-j - 1])
                a, normal = row(vertices, 3 * face), row(normals, face)
                across = dot(minus(p, a), normal) ** 2
                if across < bound:
                    b, c = row(vertices, 3 * face + 1), row(vertices, 3 * face + 2)
                    away = _from_triangle(p, a, b, c, normal)
                    # Of two faces at one edge, the one that faces the point has the right sign.
                    square = dot(away, away) + 1e-6 * (dot(away, away) - across)
                    if square < best:
                        best, offset, nearest = square, away, face
                        margin = _COPLANAR if square - across < 1e-9 * square else 0.0
                        bound = max(math.sqrt(best) - margin, 0.0) ** 2
            while top and gaps[top - 1] >= best:
                top -= 1
            if not top or best <= enough * enough:
                break
            top -= 1
            start, end = int(spans[stack[top], 0]), int(spans[stack[top], 1])
            if end == 0:
                stack[top], gaps[top], stack[top + 1], gaps[top + 1] = _children(p, boxes, start)
                top += 2
        distance, normal = math.sqrt(dot(offset, offset)), row(normals, nearest)
        heights[i], found[i] = math.copysign(distance, dot(offset, normal)), nearest
        put(directions, i, times(offset, 1 / distance) if distance else normal)
    return heights, directions, found


@kernel
def _ball(points: Doubles) -> tuple[Vector, float]:
    """A centre and a radius that hold the points, with room to spare."""
    centre, square = (0.0, 0.0, 0.0), 0.0
    for i in range(len(points)):
        centre = minus(centre, times(row(points, i), -1 / len(points)))
    for i in range(len(points)):
        square = max(square, dot(minus(row(points, i), centre), minus(row(points, i), centre)))
    return centre, math.sqrt(square) + 0.001


@kernel
def _faces_in(
    centre: Vector,
    radius: float,
    vertices: Doubles,
    normals: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
    stack: Indices,
    listed: Indices,
) -> int:
    """List the faces that reach into a ball, and count them. It stops when the list is full."""
    stack[0], top, count = 0, 1, 0
    while top:
        top -= 1
        start, end = int(spans[stack[top], 0]), int(spans[stack[top], 1])
        if end == 0:
            far, far_gap, near, near_gap = _children(centre, boxes, start)
            for node, gap in ((far, far_gap), (near, near_gap)):
                stack[top] = node
                top += gap < radius * radius
        for j in range(start, end):
            face = int(order[j])
            a, b, c = (
                row(vertices, 3 * face),
                row(vertices, 3 * face + 1),
                row(vertices, 3 * face + 2),
            )
            away = _from_triangle(centre, a, b, c, row(normals, face))
            listed[count] = face
            count += dot(away, away) < radius * radius
            if count == len(listed):
                return count
    return count


@kernel
def opposite_faces(
    points: Doubles,
    faces: Indices,
    least: float,
    most: float,
    corners: Doubles,
    normals: Doubles,
    boxes: Doubles,
    spans: Indices,
    order: Indices,
) -> Doubles:
    """From each point on a face, how far it is along the normal, either way, to a parallel face."""
    distances, stack = np.empty(len(points)), np.empty(_DEPTH, np.int32)
    vertices = corners.reshape(-1, 3)
    for i in range(len(points)):
        p, ray, best = row(points, i), row(normals, faces[i]), most
        stack[0], top = 0, 1
        while top:
            top -= 1
            node, enter, leave = stack[top], -best, best
            for k in range(3):
                pace = 1 / (ray[k] if ray[k] else 1e-30)
                low, high = (boxes[node, k] - p[k]) * pace, (boxes[node, k + 3] - p[k]) * pace
                enter, leave = max(enter, min(low, high)), min(leave, max(low, high))
            if enter > leave + 1e-9:
                continue
            start, end = spans[node, 0], spans[node, 1]
            if end == 0:
                stack[top], stack[top + 1] = start, start + 1
                top += 2
            for j in range(start, end):
                face = int(order[j])
                a, normal = row(vertices, 3 * face), row(normals, face)
                along = dot(minus(p, a), normal) / (dot(ray, normal) + 1e-30)
                if abs(dot(ray, normal)) > 0.9 and least < abs(along) < best:
                    b, c = row(vertices, 3 * face + 1), row(vertices, 3 * face + 2)
                    away = _from_triangle(minus(p, times(ray, along)), a, b, c, normal)
                    best = abs(along) if dot(away, away) < 1e-18 else best
        distances[i] = best
    return distances


@kernel
def closest_points(
    points: Doubles, count: int, cloud: Doubles, boxes: Doubles, spans: Indices, order: Indices
) -> tuple[Doubles, Indices]:
    """Each point's squared distances to the nearest of a cloud, nearest first, and their indices.

    The cloud is given in the tree's order.
    """
    squares, found = np.empty((len(points), count)), np.empty((len(points), count), np.int32)
    stack, gaps = np.empty(_DEPTH, np.int32), np.empty(_DEPTH)
    for i in range(len(points)):
        p, worst = row(points, i), math.inf
        for k in range(count):
            squares[i, k], found[i, k] = worst, 0
        stack[0], gaps[0], top = 0, 0.0, 1
        while top:
            top -= 1
            if gaps[top] >= worst:
                continue
            start, end = spans[stack[top], 0], spans[stack[top], 1]
            if end == 0:
                stack[top], gaps[top], stack[top + 1], gaps[top + 1] = _children(p, boxes, start)
                top += 2
            for j in range(start, end):
                away = minus(p, row(cloud, j))
                square = dot(away, away)
                if square < worst:
                    at = count - 1
                    while at and squares[i, at - 1] > square:
                        squares[i, at], found[i, at] = squares[i, at - 1], found[i, at - 1]
                        at -= 1
                    squares[i, at], found[i, at] = square, order[j]
                    worst = squares[i, count - 1]
    return squares, found


@kernel
def _children(p: Vector, boxes: Doubles, first: int) -> tuple[int, float, int, float]:
    """Two sibling nodes, each with its squared distance from p, the farther first."""
    left = right = 0.0
    for k in range(3):
        left += max(boxes[first, k] - p[k], p[k] - boxes[first, k + 3], 0.0) ** 2
        right += max(boxes[first + 1, k] - p[k], p[k] - boxes[first + 1, k + 3], 0.0) ** 2
    return first + (left <= right), max(left, right), first + (left > right), min(left, right)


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
