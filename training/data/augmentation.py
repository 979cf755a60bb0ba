"""Changes to an (n, 3) cloud that leave its class as it is. Lengths are in cloud radii."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from ...model.geometry.cleaning import MIN_POINTS
from ...model.geometry.kernel import Doubles, Floats, kernel
from ...model.geometry.neighbours import nearest
from ..presets import Protocol


def unit_sphere(points: np.ndarray) -> tuple[Doubles, float]:
    """The points about their mean, over their radius, and that radius."""
    points = np.asarray(points, np.float64)
    centred = points - np.ones(len(points)) @ points / len(points)
    radius = float(np.sqrt(np.einsum("ij,ij->i", centred, centred).max()))
    return centred / radius, radius


def rotation(rng: Generator, protocol: Protocol = "so3", up: int = 2) -> Doubles:
    """A uniformly random rotation: any at all, or one about the upright axis."""
    quaternion = rng.normal(size=4)
    if protocol == "z":
        quaternion[:3] *= np.eye(3)[up]
    x, y, z, w = quaternion / np.linalg.norm(quaternion)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * w * cross + 2 * cross @ cross


def stretch(points: np.ndarray, rng: Generator, most: float) -> Doubles:
    """Scale each axis by 1/most to most, and mirror half of the time."""
    factors = most ** rng.uniform(-1, 1, 3)
    factors[0] *= rng.choice((-1, 1))
    return points * factors


def bend(points: Doubles, rng: Generator, most: float) -> Doubles:
    """Shear, taper and bow the shape smoothly: a random polynomial of degree 2 moves each point."""
    terms = np.hstack([points, points * points, points * points[:, [1, 2, 0]]])
    return points + terms @ rng.normal(0, rng.uniform(0, most), (9, 3))


def add_noise(points: Doubles, rng: Generator, sigma: float) -> Doubles:
    return points + sigma * rng.standard_normal(points.shape)


def refinish(points: np.ndarray, rng: Generator, grainy: float) -> Doubles:
    """Faces exactly flat, as a mesh's are, or else, so often, grainy as a stored cloud's.

    Otherwise the finish tells which source a shape is from, and so whether it has a class.
    """
    points, extent = np.array(points, np.float64), np.ptp(points, axis=0).max()
    if rng.random() < grainy:
        return add_noise(points, rng, extent * rng.uniform(0.0003, 0.0015))
    for values in points.T:
        low, step = values.min(), extent / 2048
        bins = ((values - low) / step).astype(np.intp)
        counts = np.bincount(bins).astype(float)
        near, around = (n * uniform_filter1d(counts, n, mode="constant") for n in (9, 61))
        crowded = (near >= 12) & (near > 0.28 * around) & (near == maximum_filter1d(near, 19))
        faces = maximum_filter1d(np.where(crowded, np.arange(len(near)), -1), 13)[bins]
        values[faces >= 0] = low + faces[faces >= 0] * step
    return points


def add_outliers(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Further points, anywhere in the bounding cube."""
    return np.concatenate([points, rng.uniform(-1, 1, (round(share * len(points)), 3))])


def add_clutter(points: Doubles, rng: Generator, share: float) -> Doubles:
    """A few clumps, on the shape or beside it, too dense to be dropped as strays."""
    count = rng.integers(1, 5)
    spots = points[rng.integers(len(points), size=count)]
    spots = spots + rng.normal(0, rng.uniform(0, 0.5), spots.shape)
    clumps = rng.integers(count, size=round(share * len(points)))
    spreads = rng.uniform(0.02, 0.1, spots.shape)[clumps]
    return np.concatenate([points, rng.normal(spots[clumps], spreads)])


def throw_off(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Throw a share of the points well off the surface, as reflections and edges do."""
    thrown = rng.random((len(points), 1)) < share
    return np.where(thrown, add_noise(points, rng, rng.uniform(0.03, 0.08)), points)


def thin(points: Doubles, rng: Generator, count: int) -> Doubles:
    return points.take(rng.permutation(len(points))[: max(count, 2 * MIN_POINTS)], axis=0)


def cut(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Remove a share of the points with a plane."""
    return _lowest(points, points @ rng.normal(size=3), 1 - share)


def puncture(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Remove the share of the points nearest to one of them."""
    offsets = points - points[rng.integers(len(points))]
    return _lowest(points, -np.einsum("ij,ij->i", offsets, offsets), 1 - share)


def fade(points: Doubles, rng: Generator, rate: float) -> Doubles:
    """Make the cloud sparser toward one side, as distance from a scanner does."""
    depth = points @ rotation(rng)[0]
    return points[rng.random(len(points)) < np.exp(-rate * (depth - depth.min()))]


def starve(points: Doubles, rng: Generator, share: float) -> Doubles:
    """Keep only a share of the points beyond a plane, as where scans do not overlap."""
    depth = points @ rotation(rng)[0]
    dense = depth < np.quantile(depth, rng.uniform(0.15, 0.6))
    return points[dense | (rng.random(len(points)) < share)]


def scan_lines(points: Doubles, rng: Generator, gap: float) -> Doubles:
    """Lay the points near each of some parallel planes onto it, as a laser's sweeps lie."""
    across = rotation(rng)[0] * gap
    depth = points @ across / gap**2 + rng.random()
    off = depth - depth.round()
    return _lowest(points - off[:, None] * across, np.abs(off), rng.uniform(0.3, 1))


def one_view(points: Doubles, rng: Generator) -> Doubles:
    """The points that a distant depth camera would see, if each were a small disc."""
    seen = np.ascontiguousarray((points @ rotation(rng)).T, np.float32)
    third = nearest(seen, np.arange(min(64, len(points)), dtype=np.int32), len(points), 4)[:, 3]
    spacing = np.median(np.linalg.norm(points[: len(third)] - points[third], axis=1))
    return points[_unhidden(seen, np.float32(spacing * rng.uniform(0.6, 1.2)))]


@kernel
def _unhidden(cloud: Floats, radius: np.float32) -> NDArray[np.bool_]:
    """A point is hidden by a nearer one, unless both could lie on one slanting surface."""
    xs, ys, zs = cloud[0], cloud[1], cloud[2]
    visible = np.empty(len(xs), np.bool_)
    for i in range(len(xs)):
        hiders = np.int32(0)
        for j in range(len(xs)):
            aside = (xs[j] - xs[i]) ** 2 + (ys[j] - ys[i]) ** 2
            ahead = zs[i] - zs[j] - radius * np.float32(0.2)
            hides = (aside < radius * radius) & (ahead > 0) & (ahead * ahead > 4 * aside)
            hiders = np.int32(hiders + np.int32(hides))
        visible[i] = hiders == 0
    return visible


def densify(points: Doubles, rng: Generator, count: int) -> Doubles:
    """Add points between neighbours, as a scan that covers less is no sparser."""
    starts = rng.integers(len(points), size=max(count - len(points), 0), dtype=np.int32)
    near = nearest(np.ascontiguousarray(points.T, np.float32), starts, len(points), 8)
    corners = points[np.take_along_axis(near, rng.integers(8, size=(len(starts), 3)), axis=1)]
    weights = rng.dirichlet(np.ones(3), len(starts))
    return np.concatenate([points, np.einsum("nk,nki->ni", weights, corners)])


def graft(points: Doubles, other: Doubles, rng: Generator, share: float) -> Doubles:
    """Replace a round share of a shape by the same region of another."""
    spot = points[rng.integers(len(points))]
    own, theirs = (np.einsum("ij,ij->i", each - spot, each - spot) for each in (points, other))
    return np.concatenate([_lowest(points, -own, 1 - share), _lowest(other, theirs, share)])


def roughen(points: Doubles, rng: Generator) -> Doubles:
    """A mix of what scanners do to a shape."""
    kind, count = rng.random(), len(points)
    if kind < 0.48:
        points = cut(points, rng, rng.uniform(0.05, 0.45)) if kind < 0.18 else one_view(points, rng)
        if rng.random() < 0.5:
            points = densify(points, rng, count)
    elif kind < 0.62:
        points = thin(points, rng, int(2 ** rng.uniform(7, 10.3)))
    elif kind < 0.66:
        points = puncture(points, rng, rng.uniform(0.05, 0.3))
    elif kind < 0.69:
        points = fade(points, rng, rng.uniform(0.5, 2))
    elif kind < 0.74:
        points = starve(points, rng, rng.uniform(0.05, 0.4))
    elif kind < 0.81:
        points = scan_lines(points, rng, rng.uniform(0.04, 0.14))
    elif kind < 0.87:
        points = add_clutter(points, rng, rng.uniform(0.01, 0.15))
    if kind >= 0.87 or rng.random() < 0.2:
        points = add_noise(points, rng, rng.uniform(0.003, 0.035))
    if rng.random() < 0.08:
        points = throw_off(points, rng, rng.uniform(0.02, 0.15))
    if rng.random() < 0.08:
        points = add_clutter(points, rng, rng.uniform(0.01, 0.06))
    if rng.random() < 0.15:
        points = add_outliers(points, rng, rng.uniform(0, 0.1))
    return points


def _lowest(points: Doubles, keys: Doubles, share: float) -> Doubles:
    return points.take(keys.argsort()[: round(share * len(points))], axis=0)
