"""What says whether two pieces of a scan belong to one object. No cue depends on pose or unit."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..geometry.kernel import Doubles, Indices, kernel
from ..matching.surfaces.vectors import Vector, cross, dot, minus, put, row, times
from .patches import sums
from .scan import Scan
from .sight import RangeImage, clearance, range_image

_SAMPLES = 32  # points that stand for a piece
_NEAREST = 6  # pieces that are tried with each one, besides those that it touches
_FACING_CUES = 22


class Pieces(NamedTuple):
    """Arrays with a row for each piece."""

    counts: Doubles
    spacing: Doubles
    centres: Doubles
    radii: Doubles
    spread: Doubles  # covariance of its points
    samples: Indices  # rows of `Cues.points`, spread evenly
    heights: Doubles  # its lowest and highest, above the first support
    own: Doubles  # the cues that concern it alone


class Cues:
    """Of the points `rows` of a scan, which start as its patches."""

    def __init__(self, scan: Scan, rows: np.ndarray) -> None:
        centre, unit = scan.points[rows].mean(axis=0), np.median(scan.spacing[rows])
        everything, eye = (scan.points - centre) / unit, scan.likely_viewpoint
        self.points, self.normals = everything[rows], scan.normals[rows]
        self.spacing = scan.spacing[rows] / unit
        self.patches = np.unique(scan.patches[rows], return_inverse=True)[1]
        self.sighted = eye is not None
        self.image = RangeImage(np.ones((5, 3)), np.empty((0, 0)))
        if eye is not None:
            self.image = range_image(everything, scan.spacing / unit, (eye - centre) / unit)
        up, self.heights = np.zeros(3), np.zeros(len(rows))
        for plane in scan.supports[:1]:
            up = plane.axes[2]
            self.heights = (scan.points[rows] - plane.centre) @ up / unit

        places = np.full(len(scan.points), -1)
        places[rows] = np.arange(len(rows))
        first, second = np.repeat(places[rows], 8), places[scan.neighbours[rows, :8]].ravel()
        crossing = (second >= 0) & (self.patches[first] != self.patches[second])
        self.ends = np.array([first[crossing], second[crossing]])
        self.contacts = self._contacts()
        self.clusters = self._clusters()

        rise = self.normals @ up
        lopsided = self.points[places[scan.neighbours[rows]].clip(0)].mean(axis=1) - self.points
        grounded = scan.background[scan.neighbours[rows]].any(axis=1)
        rim = (_dots(lopsided, lopsided) > 0.25 * self.spacing**2) & (second >= 0)[::8] & ~grounded
        traits = [scan.noise[rows] / scan.spacing[rows], rise, rise**2, grounded, rim]
        x, y, z = self.points.T
        squares = [x * x, x * y, x * z, y * y, y * z, z * z]
        columns = [np.ones(len(x)), self.spacing, _dots(self.points, self.normals), *squares]
        table = np.stack([*columns, x, y, z, *self.normals.T, *traits]).T
        self.totals = sums(self.patches, table)
        self.context = self._pieces(self.clusters).own

    def pairs(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, Doubles]:
        """For a grouping of the patches: each pair's larger group, its smaller, and their cues."""
        pieces = self._pieces(groups)
        counts, total = pieces.counts, len(pieces.counts)
        ranks = counts.argsort(kind="stable").argsort()

        def ordered(ends: np.ndarray) -> np.ndarray:
            return np.where(ranks[ends[0]] > ranks[ends[1]], ends, ends[::-1])

        touching = groups[self.patches[self.ends]]
        between = touching[0] != touching[1]
        touching, contacts = touching[:, between], self.contacts[between]
        flipped = ranks[touching[0]] < ranks[touching[1]]
        contacts[flipped, 1:3] = contacts[flipped, 2:0:-1]
        larger, smaller = ordered(np.hstack([touching, *_nearby(pieces)]))
        keys, pair = np.unique(larger * total + smaller, return_inverse=True)
        contact = sums(pair[: len(contacts)], contacts, len(keys))
        a, b = np.divmod(keys, total)
        a, b, contact = a[a != b], b[a != b], contact[a != b]

        length, border = contact[:, 0], np.bincount(touching.ravel(), minlength=total) + 1
        step = (pieces.spacing[a] + pieces.spacing[b]) / 2
        facing, moments = _facing(
            self.points, self.normals, pieces.samples, counts, a, b, step, *self.image
        )
        share = (counts[b] / (counts[a] + counts[b]))[:, None, None]
        apart = pieces.centres[a] - pieces.centres[b]
        joint = (1 - share) * (pieces.spread[a] + share * apart[:, :, None] * apart[:, None])
        cluster = np.empty(total, int)
        cluster[groups] = self.clusters
        rises = (pieces.heights[a, :, None] - pieces.heights[b, None]).reshape(-1, 4)
        columns = [
            *(pieces.own[a], pieces.own[b], self.context[cluster[a]], facing),
            *(np.log1p(length), length / border[a], length / border[b], length / counts[b] ** 0.5),
            contact[:, 1:] / np.maximum(length, 1)[:, None],
            _extents(joint + share * pieces.spread[b], step),
            # Near zero for a surface of revolution or an extrusion (Pottmann and Randrup, 1998).
            np.log(np.abs(np.linalg.eigvalsh(moments)[:, :3]) + 1e-3),
            np.arcsinh(rises / step[:, None]),
            cluster[a] == cluster[b],
            np.log(self.context[cluster[b], 0] / pieces.own[b, 0]),
            np.full(len(a), self.sighted),
        ]
        return a, b, np.column_stack(columns)

    def _contacts(self) -> Doubles:
        """For each link between patches: 1, each end's rise over the other patch, and the bend."""
        counts = np.bincount(self.patches)[:, None]
        centres = sums(self.patches, self.points) / counts
        normals = sums(self.patches, self.normals)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        (i, j), (p, q) = self.ends, self.patches[self.ends]
        step, link = self.spacing[i], self.points[j] - self.points[i]
        length, way = np.linalg.norm(link, axis=1), centres[q] - centres[p]
        bend = _dots(normals[q] - normals[p], way) / (np.linalg.norm(way, axis=1) + 1e-12)
        columns = [
            np.ones(len(i)),
            np.arcsinh(_dots(self.points[j] - centres[p], normals[p]) / step),
            np.arcsinh(_dots(self.points[i] - centres[q], normals[q]) / step),
            np.log(length / step + 0.1),
            _dots(self.normals[j] - self.normals[i], link) / (length + 1e-12),
            _dots(self.normals[i], self.normals[j]),
            _dots(normals[p], normals[q]),
            *(bend, bend > 0.2, bend < -0.2),
        ]
        return np.column_stack(columns)

    def _clusters(self) -> np.ndarray:
        """The connected piece of the scan that each patch is in."""
        ends, count = self.patches[self.ends[:, self.contacts[:, 3] < 1]], self.patches.max() + 1
        return connected_components(coo_array((np.ones(ends.shape[1]), ends), (count, count)))[1]

    def _pieces(self, groups: np.ndarray) -> Pieces:
        totals = sums(groups, self.totals)
        counts, means = totals[:, 0], totals / totals[:, :1]
        spacing, centres, normals = means[:, 1], means[:, 9:12], means[:, 12:15]
        spread = means[:, [[3, 4, 5], [4, 6, 7], [5, 7, 8]]] - centres[..., None] * centres[:, None]
        radius = np.sqrt(np.abs(np.trace(spread, axis1=1, axis2=2))) + spacing
        samples, heights = _sample(groups[self.patches].astype(np.int32), counts, self.heights)
        columns = [
            np.log(counts + 1),
            _extents(spread, spacing),
            np.linalg.norm(normals, axis=1),
            (means[:, 2] - _dots(centres, normals)) / radius,  # positive where it bulges
            np.arcsinh(heights / radius[:, None]),
            means[:, 15:],
        ]
        own = np.column_stack(columns)
        return Pieces(counts, spacing, centres, radius, spread, samples, heights, own)


def _dots(a: Doubles, b: Doubles) -> Doubles:
    return np.einsum("ij,ij->i", a, b)


def _extents(spread: Doubles, spacing: Doubles) -> Doubles:
    return np.log(np.abs(np.linalg.eigvalsh(spread)) / spacing[:, None] ** 2 + 0.02) / 2


def _nearby(pieces: Pieces) -> list[np.ndarray]:
    """(2, pairs) arrays: pieces with the nearest of those that are about as large, or larger."""
    found = []
    for least in (0, 30, 150):
        rows = np.flatnonzero(pieces.counts >= least)
        asking = np.flatnonzero(pieces.counts >= least / 5)
        if len(rows):
            k = min(_NEAREST if least else 3, len(rows))
            distances, nearest = KDTree(pieces.centres[rows]).query(pieces.centres[asking], k)
            ends = np.array([asking.repeat(k), rows[nearest.ravel()]])
            reach = (3.5 if least else 2.5) * pieces.radii[ends].sum(axis=0)
            found.append(ends[:, distances.ravel() < reach])
    return found


@kernel
def _sample(labels: Indices, counts: Doubles, heights: Doubles) -> tuple[Indices, Doubles]:
    """Thinned points come in Morton order, so every so many of them is an even sample."""
    samples, seen = np.zeros((len(counts), _SAMPLES), np.int32), np.zeros(len(counts))
    bounds = np.empty((len(counts), 2))
    for i, label in enumerate(labels):
        if not seen[label]:
            bounds[label, 0] = bounds[label, 1] = heights[i]
        bounds[label, 0] = min(bounds[label, 0], heights[i])
        bounds[label, 1] = max(bounds[label, 1], heights[i])
        samples[label, int((seen[label] + 0.01) * min(_SAMPLES / counts[label], 1))] = i
        seen[label] += 1
    return samples, bounds


@kernel
def _look(frame: Doubles, ranges: Doubles, point: Vector, step: float) -> int:
    """0 where the point is hidden, 1 on the surface, 2 seen through, 3 for no reading."""
    past = clearance(frame, ranges, point)
    return int(past > -2 * step) + int(past > step) + int(past == np.inf)


@kernel
def _facing(
    points: Doubles,
    normals: Doubles,
    samples: Indices,
    counts: Doubles,
    larger: np.ndarray,
    smaller: np.ndarray,
    steps: Doubles,
    frame: Doubles,
    ranges: Doubles,
) -> tuple[Doubles, Doubles]:
    """How two pieces' samples face each other, and what the sensor saw between them.

    Also the second moments of their normal lines, in Plücker coordinates.
    """
    cues, moments = np.zeros((len(steps), _FACING_CUES)), np.zeros((len(steps), 6, 6))
    lines = np.empty((2, 3))
    line = lines.reshape(6)
    for pair, step in enumerate(steps):
        a, b, out = larger[pair], smaller[pair], cues[pair]
        first, second = samples[a, : int(counts[a])], samples[b, : int(counts[b])]
        each, gap, middle, square = 1 / (len(first) * len(second)), np.inf, (0.0, 0.0, 0.0), 0.0
        for place, j in enumerate(second):
            q, m = row(points, j), row(normals, j)
            least, nearest, flush, highest = np.inf, first[0], np.inf, -np.inf
            over = under = level = arc = skew = along = rise = fall = 0.0
            for i in first:
                link, n = minus(q, row(points, i)), row(normals, i)
                length = math.sqrt(dot(link, link)) + 1e-9
                up, down, cosine = dot(n, link), -dot(m, link), dot(n, m)
                slack = 0.5 * step + 0.1 * length
                over, under = over + (up > slack), under + (down > slack)
                level += (cosine > 0.95) & (abs(up) + abs(down) < slack)
                arc += abs(up - down) < slack
                skew += abs(cosine) * math.sqrt(abs(1 - cosine * cosine))
                along, rise, fall = along + cosine, rise + up / length, fall + down / length
                flush = min(flush, (abs(up) + abs(down)) / step + 20 * (1 - cosine))
                highest = max(highest, up - 0.1 * length)
                if length < least:
                    least, nearest = length, i
            gap = min(gap, least)
            for k, total in enumerate((over, under, level, arc, skew, along, rise, fall)):
                out[k] += total * each
            out[8] += math.log1p(abs(flush)) / len(second)
            out[9] += math.asinh(highest / step) / len(second)
            out[10] += math.log1p(least / step) / len(second)
            out[11] += (flush < 1.5) / len(second)
            for k, i in ((12, nearest), (16, first[place * 13 % len(first)])):
                for part in (0.25, 0.5, 0.75):
                    between = minus(q, times(minus(q, row(points, i)), part))
                    out[k + _look(frame, ranges, between, step)] += 1 / (3 * len(second))
        for rows in (first, second):
            for i in rows:
                middle = minus(middle, times(row(points, i), -0.5 / len(rows)))
                square += 0.5 * dot(row(points, i), row(points, i)) / len(rows)
        radius = math.sqrt(abs(square - dot(middle, middle))) + step
        out[20], out[21] = math.log1p(gap / step), gap / radius
        for rows in (first, second):
            for i in rows:
                put(lines, 0, row(normals, i))
                arm = times(minus(row(points, i), middle), 1 / radius)
                put(lines, 1, cross(arm, row(normals, i)))
                for u in range(6):
                    for v in range(u + 1):
                        moments[pair, u, v] += line[u] * line[v] * (0.5 / len(rows))
    return cues, moments
