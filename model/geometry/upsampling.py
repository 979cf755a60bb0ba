"""From values at a shape's patch centres to values at any of its points, in linear time."""

from typing import NamedTuple

import numpy as np

from .kernel import Doubles, Floats, Indices, kernel
from .neighbours import nearest

_BLENDED = 4  # centres that have a say in a point
_REACH = 0.3  # in RMS radii; a slope is not followed further


class Placement(NamedTuple):
    """From a file's coordinates to those of its `Patches`."""

    origin: Doubles
    matrix: Doubles

    @classmethod
    def between(cls, source: Doubles, cloud: Floats) -> Placement:
        """The similarity that takes a (3, n) cloud to its canonical twin."""
        origin = source.mean(axis=1)
        centred = source - origin[:, None]
        left, strengths, right = np.linalg.svd(centred @ cloud.T)
        scale, turn = strengths.sum() / np.square(centred).sum(), left @ right
        return cls(origin - turn @ cloud.mean(axis=1) / scale, turn * scale)

    def apply(self, points: Doubles) -> Floats:
        """(n, 3) to (n, 3). Far strays are drawn in, to stay within float32."""
        return ((points - self.origin) @ self.matrix).clip(-1e3, 1e3).astype(np.float32)


class Blend(NamedTuple):
    """A point's value is the sum of `terms` times the fields of the centres in `rows`.

    A field is a value at the centre and a slope along each axis.
    """

    rows: Indices  # (n, _BLENDED)
    terms: Floats  # (n, _BLENDED, 4): a weight, and the weight times the offset from the centre
    gaps: Floats  # (n,), the distance to the nearest centre


def blend(centres: Floats, points: Floats) -> Blend:
    """Both are rows of canonical coordinates."""
    cloud = np.ascontiguousarray(np.concatenate([centres, points]).T)
    queries = np.arange(len(centres), cloud.shape[1], dtype=np.int32)
    found = nearest(cloud, queries, len(centres), _BLENDED + 1)
    return Blend(found[:, :_BLENDED].copy(), *_terms(cloud, queries, found))


@kernel
def _terms(cloud: Floats, queries: Indices, found: Indices) -> tuple[Floats, Floats]:
    terms = np.empty((len(queries), _BLENDED, 4), np.float32)
    gaps, lengths = np.empty(len(queries), np.float32), np.empty(_BLENDED + 1, np.float32)
    for i, query in enumerate(queries):
        for k in range(_BLENDED + 1):
            square = np.float32(1e-6)
            for axis in range(3):
                square += (cloud[axis, query] - cloud[axis, found[i, k]]) ** 2
            lengths[k] = np.sqrt(square)
        # A weight fades to nothing as its centre leaves the list, so values have no steps.
        total = np.float32(0)
        for k in range(_BLENDED):
            terms[i, k, 0] = max(lengths[_BLENDED] / lengths[k] - 1, 1e-4)
            total += terms[i, k, 0]
        for k in range(_BLENDED):
            terms[i, k, 0] /= total
            share = terms[i, k, 0] * min(1, _REACH / lengths[k])
            for axis in range(3):
                terms[i, k, axis + 1] = share * (cloud[axis, query] - cloud[axis, found[i, k]])
        gaps[i] = lengths[0]
    return terms, gaps


@kernel
def evaluate(fields: Floats, rows: Indices, terms: Floats) -> Floats:
    """(width, n) values from (centres, 4, width) fields."""
    values = np.empty((fields.shape[2], len(rows)), np.float32)
    for i in range(len(rows)):
        for c in range(fields.shape[2]):
            value = np.float32(0)
            for k in range(_BLENDED):
                for term in range(4):
                    value += terms[i, k, term] * fields[rows[i, k], term, c]
            values[c, i] = value
    return values
