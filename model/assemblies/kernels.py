"""The compiled loops that find a mesh's connected shells, and how those lie to each other."""

import numpy as np

from ..geometry.kernel import Doubles, Indices, kernel
from ..geometry.sampling import mix


@kernel
def _root(parents: Indices, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _unite(parents: Indices, one: int, other: int) -> None:
    one, other = _root(parents, one), _root(parents, other)
    parents[max(one, other)] = min(one, other)


@kernel
def _number(parents: Indices) -> None:
    """Replace each parent by the number of its set, counted in order of appearance."""
    count = 0
    for item in range(len(parents)):
        is_root = parents[item] == item
        parents[item] = count if is_root else parents[parents[item]]
        count += is_root


@kernel
def _end(places: np.ndarray, faces: Indices, edge: int, side: int) -> np.uint64:
    corner = (edge & 3) - 1 + side
    return places[faces[edge >> 2, corner if corner < 3 else 0]]


@kernel
def label_shells(points: Doubles, faces: Indices, shells: Indices, size: int) -> bool:
    """Number each face's shell. Vertices are known by where they lie, so none need be welded.

    The faces at an edge pair off in the order of the file, which keeps two bodies apart where they
    touch. Open edges join at their ends, which closes the cracks between the faces of a CAD model.
    It gives up if more edges wait for a partner than `size`, which is a power of 2.
    """
    places = np.empty(len(points), np.uint64)
    for i in range(len(points)):
        state = np.uint64(0)
        for axis in range(3):
            value = points[i, axis]
            state = mix(state + (np.float64(value).view(np.uint64) if value else np.uint64(0)))
        places[i] = state
    # Waiting edges are in lists by their hash. An edge is 4 times its face, plus 1, 2 or 3.
    heads, links, waiting = np.zeros(size, np.int32), np.empty(4 * len(faces), np.int32), 0
    for face in range(len(faces)):
        shells[face] = face
        for edge in range(4 * face + 1, 4 * face + 4):
            key = _end(places, faces, edge, 0) + _end(places, faces, edge, 1)
            slot = np.int64(key) & (size - 1)
            before, other = 0, int(heads[slot])
            while other and _end(places, faces, other, 0) + _end(places, faces, other, 1) != key:
                before, other = other, links[other]
            if not other:
                links[edge], heads[slot] = heads[slot], edge
            elif before:
                links[before] = links[other]
            else:
                heads[slot] = links[other]
            if other:
                _unite(shells, face, other >> 2)
            waiting += -1 if other else 1
        if waiting > size:
            return False
    size = 2 * waiting + 1
    ends, owners = np.zeros(size, np.uint64), np.empty(size, np.int32)
    for head in heads:
        edge = int(head)
        while edge:
            for side in range(2):
                place = _end(places, faces, edge, side)
                slot = np.int64(place % np.uint64(size))
                while ends[slot] and ends[slot] != place:
                    slot = (slot + 1) % size
                if ends[slot]:
                    _unite(shells, edge >> 2, owners[slot])
                ends[slot], owners[slot] = place, edge >> 2
            edge = links[edge]
    _number(shells)
    return True


@kernel
def measure_shells(
    points: Doubles, faces: Indices, shells: Indices, boxes: Doubles, fluxes: Doubles
) -> None:
    """Grow each shell's (2, 3) box, and integrate its normal times x, y, z and 1, as (4, 3).

    Coordinates count from one of the shell's own vertices.
    """
    origins = np.zeros(len(boxes), np.int32)
    for face in range(len(faces)):
        origins[shells[face]] = faces[face, 0]
    for face in range(len(faces)):
        shell = shells[face]
        o, a, b, c = origins[shell], faces[face, 0], faces[face, 1], faces[face, 2]
        for x in range(3):
            for vertex in (a, b, c):
                boxes[shell, 0, x] = min(boxes[shell, 0, x], points[vertex, x])
                boxes[shell, 1, x] = max(boxes[shell, 1, x], points[vertex, x])
            y, z = (x + 1) % 3, (x + 2) % 3
            normal = (points[b, y] - points[a, y]) * (points[c, z] - points[a, z]) / 2
            normal -= (points[b, z] - points[a, z]) * (points[c, y] - points[a, y]) / 2
            fluxes[shell, 3, x] += normal
            for i in range(3):
                centre = (points[a, i] + points[b, i] + points[c, i]) / 3 - points[o, i]
                fluxes[shell, i, x] += centre * normal


@kernel
def join_touching(boxes: Doubles, order: Indices, groups: Indices) -> None:
    """Number the groups of boxes that touch. `order` lists those that may, by their least x."""
    for at in range(len(order)):
        one = order[at]
        for later in range(at + 1, len(order)):
            other, touch = order[later], True
            if boxes[other, 0, 0] > boxes[one, 1, 0]:
                break
            for axis in (1, 2):
                touch &= boxes[other, 0, axis] <= boxes[one, 1, axis]
                touch &= boxes[one, 0, axis] <= boxes[other, 1, axis]
            if touch:
                _unite(groups, one, other)
    _number(groups)


@kernel
def encloses(points: Doubles, faces: Indices, probes: Doubles) -> bool:
    """Whether every probe lies within the shell: a ray up from it crosses an odd count of faces."""
    for probe in range(len(probes)):
        x, y, z = probes[probe, 0], probes[probe, 1], probes[probe, 2]
        inside = False
        for face in range(len(faces)):
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            ax, bx, cx = points[a, 0] - x, points[b, 0] - x, points[c, 0] - x
            ay, by, cy = points[a, 1] - y, points[b, 1] - y, points[c, 1] - y
            u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
            if min(u, v, w) > 0 or max(u, v, w) < 0:
                inside ^= (u * points[a, 2] + v * points[b, 2] + w * points[c, 2]) / (u + v + w) > z
        if not inside:
            return False
    return True
