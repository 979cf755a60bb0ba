"""What a sensor gives of an upright cloud in the unit sphere, with what stands round it."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ...model.geometry.kernel import Doubles
from . import augmentation
from .depth_camera import Facets, cast

_POINTS = 2048


def scan(points: Doubles, rng: Generator, up: int, other: Callable[[], Doubles]) -> Doubles:
    """One of the kinds of scan, at random. `other` gives a shape to stand beside this one."""
    kind = rng.random()
    if kind < 0.08:
        return on_floor(points, rng, up)
    if kind < 0.5:
        seen = depth_view(points, rng, up, above=rng.random() < 0.8)
        if rng.random() < 0.25:  # a floor that is removed takes the object's foot with it
            seen = seen[seen[:, up] > points[:, up].min() + rng.uniform(0, 0.12)]
    else:
        beside = _beside(points, other(), rng, up) if rng.random() < 0.25 else None
        seen = depth_view(points, rng, up, floor=True, wall=rng.random() < 0.25, beside=beside)
    if rng.random() < 0.15 and len(seen):  # hidden in part, or at the edge of the image
        hide = augmentation.cut if rng.random() < 0.6 else augmentation.puncture
        seen = hide(seen, rng, rng.uniform(0.05, 0.35))
    return seen


def depth_view(
    points: Doubles,
    rng: Generator,
    up: int,
    above: bool = True,
    floor: bool = False,
    wall: bool = False,
    beside: Doubles | None = None,
) -> Doubles:
    """The points of one depth image, cropped loosely round the shape."""
    low, high, upward = points.min(axis=0), points.max(axis=0), np.eye(3)[up]
    forward = rng.normal(size=3)
    if above:
        forward *= 1 - upward
        forward -= upward * np.linalg.norm(forward) * np.tan(rng.uniform(0.15, 1.1))
    forward /= np.linalg.norm(forward)
    right = np.cross(forward, upward + rng.normal(0, 0.1, 3))
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(forward, right), forward])
    eye = (low + high) / 2 - forward * 2.4 * 3 ** rng.random()
    margin = rng.uniform(0.1, 0.6) * rng.uniform(0.1, 1, (2, 3)) ** 0.5 * rng.choice([0.25, 1])
    margin = margin * floor * (1 - upward) + 0.03
    box = np.array([low - margin[0], high + margin[1]])

    corners = np.stack(np.meshgrid(*box.T), axis=-1).reshape(-1, 3)
    framed = (np.concatenate([points[::8], corners[corners[:, up] < low[up]]]) - eye) @ axes.T
    framed = framed[:, :2] / framed[:, 2:]
    first, last = framed.min(axis=0) - 0.01, framed.max(axis=0) + 0.01
    pixel = np.sqrt((last - first).prod() / rng.uniform(3000, 8000))
    across, down = (np.arange(a, b + pixel, pixel) for a, b in zip(first, last, strict=True))
    rays = across[:, None, None] * axes[0] + down[:, None] * axes[1] + forward

    solid = points if beside is None else np.concatenate([points, beside])
    depths = cast(Facets.of(solid), eye, axes, across, down)
    behind = int(np.abs(forward * (1 - upward)).argmax())
    planes = [(up, low[up])] * floor
    planes += [(behind, high[behind] if forward[behind] > 0 else low[behind])] * wall
    for axis, level in planes:
        hits = (level - eye[axis]) / rays[..., axis]
        depths = np.where((hits > 0) & (hits < depths), hits, depths)
    hit = depths < 100
    if rng.random() < 0.6:
        depths = np.where(hit, depths, 100)
        if rng.random() < 0.65:  # a sensor reads nothing at a grazing angle
            hit &= _slopes(depths) < pixel * depths * 1.1 * 3.5 ** rng.random()
        depths = _measured(depths, rng)
    seen = eye + rays[hit] * depths[hit, None]
    seen = seen[((seen > box[0]) & (seen < box[1])).all(axis=1)]
    if floor and rng.random() < 0.25:  # a round crop
        radii = np.square((np.concatenate([seen, points]) - box.mean(axis=0)) * (1 - upward))
        radii = radii.sum(axis=1)
        seen = seen[radii[: len(seen)] < radii[len(seen) :].max() * rng.uniform(1, 1.3)]
    return augmentation.thin(seen, rng, _POINTS)


def _slopes(depths: Doubles) -> Doubles:
    """The change of depth in a pixel, toward its smoother neighbours, so an outline is no slope."""
    padded = np.pad(depths, 1, mode="reflect")
    pairs = (padded[:-2, 1:-1], padded[2:, 1:-1]), (padded[1:-1, :-2], padded[1:-1, 2:])
    return np.hypot(*(np.abs(np.array(pair) - depths).min(axis=0) for pair in pairs))


def _measured(depths: Doubles, rng: Generator) -> Doubles:
    """With a sensor's errors: noise in pixels and in blocks of them, and steps of depth."""
    sigma, block = 0.035 * rng.random() ** 2.5, rng.integers(2, 7)
    coarse = rng.normal(0, sigma * rng.random(), np.array(depths.shape) // block + 1)
    coarse = coarse.repeat(block, axis=0).repeat(block, axis=1)[: len(depths), : depths.shape[1]]
    depths = depths + coarse + rng.normal(0, sigma, depths.shape)
    step = 0.003 + 0.07 * rng.random() ** 1.5
    return (depths / step).round() * step if rng.random() < 0.55 else depths


def _beside(points: Doubles, other: Doubles, rng: Generator, up: int) -> Doubles:
    """The near part of another shape, on the same floor."""
    side, sign = (up + rng.integers(1, 3)) % 3, rng.choice((-1, 1))
    other = other * rng.uniform(0.6, 1.8)
    other[:, up] += points[:, up].min() - other[:, up].min()
    reach = sign * other[:, side] - (sign * other[:, side]).min()
    other[:, side] = sign * (reach + (sign * points[:, side]).max() + rng.uniform(0, 0.1))
    return other[reach < 0.5]


def on_floor(points: Doubles, rng: Generator, up: int) -> Doubles:
    """A scan from all sides, with the piece of floor, and perhaps of wall, that a crop keeps."""
    low, high, margin = points.min(axis=0), points.max(axis=0), rng.uniform(0, 0.4)
    pieces = [points[points[:, up] > low[up] + rng.uniform(-0.02, 0.03)]]
    for axis in [up] + [(up + rng.integers(1, 3)) % 3] * (rng.random() < 0.25):
        plane = rng.uniform(low - margin, high + margin, (rng.integers(200, 1200), 3))
        plane[:, axis] = low[axis] if axis == up or rng.random() < 0.5 else high[axis]
        plane = plane[plane[:, up] >= low[up]]
        pieces.append(augmentation.cut(plane, rng, max(0, rng.uniform(-0.6, 0.6))))
    points = augmentation.thin(np.concatenate(pieces), rng, _POINTS)
    return augmentation.add_noise(points, rng, rng.uniform(0, 0.01))
