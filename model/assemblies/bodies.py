"""The bodies of a mesh whose file says nothing of its structure.

A shell is a set of faces that are connected by their edges. A closed shell is a body, or else a
cavity in one. Open shells are patches of something larger, and join the patches that they
touch. A mesh with many patches is a drawn or scanned surface: there, all that touches is one.
"""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..geometry.kernel import Doubles, Indices
from ..geometry.surface import triangle_areas
from .kernels import encloses, join_touching, label_shells, measure_shells

_MAX_SHELLS = 20_000  # more patches are one surface, and further solids are no cavities
_MAX_AROUND = 8  # shells tried as the wall of a cavity
_GAP = 0.01  # between patches that belong together, as a share of their size
_FLAT = 1e-6  # of volume, to area to the power of 1.5
_SCRAP, _SPECK = 0.05, 1e-8  # of the largest body's area, for an open one and for a solid
_UNEVEN = 0.25  # of its volume, by which a solid's three measures of it may differ
_DRAWN = 0.35  # the share of patches in the area of a drawn or scanned surface
_PROBES = 12
_ASIDE = np.array([0.6180339887, 0.7548776662, 0.5698402910]) * 1e-6  # so that no ray meets an edge


class _Shells(NamedTuple):
    boxes: Doubles  # (k, 2, 3)
    areas: Doubles
    volumes: Doubles
    solid: NDArray[np.bool_]  # closed but for cracks and small holes, and no sheet of two sides

    @classmethod
    def of(cls, points: Doubles, faces: Indices, shells: Indices) -> Self:
        areas = np.bincount(shells, triangle_areas(points, faces)).astype(float)
        boxes = np.tile([[np.inf], [-np.inf]], (len(areas), 1, 3))
        fluxes = np.zeros((len(areas), 4, 3))
        measure_shells(points, faces, shells, boxes, fluxes)
        # Over a closed surface the normals cancel, and each axis gives the same volume.
        volumes = np.einsum("kii->k", fluxes[:, :3]) / 3
        uneven = np.abs(fluxes[:, :3] - volumes[:, None, None] * np.eye(3)).max(axis=(1, 2))
        solid = np.linalg.norm(fluxes[:, 3], axis=1) < _SCRAP * areas
        solid &= np.abs(volumes) > np.maximum(uneven / _UNEVEN, _FLAT * areas**1.5)
        return cls(boxes, areas, volumes, solid)


def label_bodies(points: Doubles, faces: Indices) -> Indices:
    """The body of each face, counted from 0 in the order of the file, or -1 for a stray scrap."""
    labels = np.empty(len(faces), np.int32)
    # In most meshes few edges wait for their second face at once, and a small table stays cached.
    for size in (1 << 12, 1 << 17, 1 << (3 * len(faces)).bit_length()):
        if label_shells(points, faces, labels, size):
            break
    if not 0 < labels.max() < len(faces) // 4 + _MAX_SHELLS:  # a solid has four faces
        return np.zeros_like(labels)
    shells = _Shells.of(points, faces, labels)
    if np.count_nonzero(~shells.solid) > _MAX_SHELLS:
        return np.zeros_like(labels)
    bodies = _join_patches(shells)
    if bodies.any():
        _join_cavities(points, faces, labels, shells, bodies)
    areas = np.bincount(bodies, shells.areas)
    closed = np.bincount(bodies, shells.areas * shells.solid) > areas / 2
    kept = areas > np.where(closed, _SPECK, _SCRAP) * areas.max()
    return np.where(kept, kept.cumsum() - 1, -1).astype(np.int32)[bodies][labels]


def label_runs(points: Doubles, faces: Indices, lengths: list[int]) -> Indices:
    """The component of each face, given the lengths of the runs in which a file groups them.

    Runs that are solids are components. Others may be patches or colours, and divide no body.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    runs = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    shells = _Shells.of(points, faces, runs)
    is_patch = ~shells.solid | (shells.volumes < 0)
    if not is_patch.any():
        return runs
    bodies = label_bodies(points, faces)
    joins = np.isin(bodies, bodies[is_patch[runs]]) & (bodies >= 0)
    links = runs[joins], bodies[joins] + len(lengths)
    count = len(lengths) + bodies.max() + 1
    graph = coo_array((np.ones(len(links[0]), bool), links), (count, count))
    return connected_components(graph, directed=False)[1][runs]


def rows_by_label(labels: Indices) -> list[NDArray[np.intp]]:
    """The rows of each label from 0 up, in their order."""
    order = labels.argsort(kind="stable")
    return np.split(order, np.bincount(labels + 1).cumsum()[:-1])[1:]


def _join_patches(shells: _Shells) -> Indices:
    patches = ~shells.solid
    is_surface = shells.areas @ patches > _DRAWN * shells.areas.sum()
    gaps = _GAP * np.ptp(shells.boxes, axis=1).max(axis=1)
    boxes = shells.boxes + gaps[:, None, None] * [[-1], [1]]
    order = boxes[:, 0, 0].argsort().astype(np.int32)
    order = order[(is_surface | patches)[order]]
    groups = np.arange(len(boxes), dtype=np.int32)
    join_touching(boxes, order, groups)
    return groups


def _join_cavities(
    points: Doubles, faces: Indices, labels: Indices, shells: _Shells, bodies: Indices
) -> None:
    """Give each solid that lies in another's material to that one. What is in a cavity is free.

    A mesh saved with two sides has each shell twice, and there the back goes to the front.
    """
    solids = np.flatnonzero(shells.solid)
    solids = solids[np.argsort(-np.abs(shells.volumes[solids]), kind="stable")][:_MAX_SHELLS]
    boxes, rows, cavities = shells.boxes[solids], rows_by_label(labels), set()
    faces_of = cache(lambda shell: faces[rows[shell]])
    # As one test, that a box's low corner is no lower and its high corner no higher.
    bounds = np.ascontiguousarray((boxes * [[1], [-1]]).reshape(-1, 6).T)
    for rank, inner in enumerate(solids):
        around = (bounds[:, :rank] <= bounds[:, rank, None]).all(axis=0)
        for outer in solids[:rank][around][::-1][:_MAX_AROUND]:
            inverted = shells.volumes[inner] * shells.volumes[outer] < 0
            is_back = inverted and (shells.boxes[inner] == shells.boxes[outer]).all()
            probes = _probes(points[faces_of(inner)], inverted)
            if is_back or encloses(points, faces_of(outer), probes):
                if outer not in cavities:
                    bodies[inner] = bodies[outer]
                    cavities.add(inner)
                break


def _probes(triangles: Doubles, inverted: bool) -> Doubles:
    """Points of a shell that lie in the material around it, if it is a cavity.

    One that faces outwards may be a pin in too tight a hole, so there the centre counts too.
    """
    centres = triangles.mean(axis=1)
    probes = centres[:: len(centres) // _PROBES + 1]
    probes = probes if inverted else np.vstack([centres.mean(axis=0), probes])
    return probes + _ASIDE * np.ptp(centres, axis=0).max()
