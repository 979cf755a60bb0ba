"""Inputs that several tests use."""

import io

import numpy as np
from scipy.spatial.transform import Rotation

from anypose.model.geometry.summary import measure
from anypose.model.samples import binary_stl, sample_mesh


def cloud_of(name, count=2048, seed=0):
    return measure(sample_mesh(name), count, range(seed, seed + 1))[1][0]


def stl_of(name):
    return binary_stl(sample_mesh(name))


def npy_of(points):
    file = io.BytesIO()
    np.save(file, points)
    return file.getvalue()


def blob(seed, count=2048):
    """A lopsided cloud with no ties and no symmetry."""
    return np.random.default_rng(seed).beta(2, 4, (count, 3)) * [3, 2, 1]


def lattice(*counts):
    return np.indices(counts).reshape(3, -1).T.astype(float)


def turned(points, seed):
    return points @ Rotation.random(rng=seed).as_matrix()


def reposed(points, seed):
    """Rotated, moved, scaled by 0.01 to 1000 and reordered."""
    rng = np.random.default_rng(seed)
    shift = rng.normal(size=3) * np.ptp(points)
    return (rng.permutation(turned(points, seed)) + shift) * 10 ** rng.uniform(-2, 3)
