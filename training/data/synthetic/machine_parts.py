"""Made-up machine parts: plates, brackets, housings, profiles, fasteners, wheels and pipes."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ....model.geometry.kernel import Doubles
from .solids import BOX, HEXAGON, POINTS, ROUND, Prism, surface

_ALONG = [np.roll(np.eye(3), shift, axis=1) for shift in (1, 2, 0)]  # a prism along x, y and z


def part(rng: Generator) -> Doubles:
    kinds: tuple[Callable[[Generator], list[Prism]], ...]
    kinds = (_plate, _bracket, _housing, _block, _fastener, _ring, _wheel, _shaft, _pinned)
    kinds += (_profile,) * 3
    while True:
        if rng.random() < 0.07:
            return _pipe(rng)
        points = surface(kinds[rng.integers(len(kinds))](rng), rng)
        if len(points) > POINTS // 2:  # else too much was cut away
            return points


def _between(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _along(axis: int, sides: int, halves: Doubles, centre: Doubles, filled: bool) -> Prism:
    """`halves` are on the part's axes."""
    return Prism(sides, _ALONG[axis] @ halves, centre, filled, _ALONG[axis])


def _disc(radius: float, half: float, z: float = 0, filled: bool = True) -> Prism:
    return Prism(ROUND, (radius, radius, half), (0, 0, z), filled)


def _features(rng: Generator, halves: Doubles, most: int, axis: int | None = None) -> list[Prism]:
    """Holes, slots, pockets, bosses and ribs on a box about the origin. Some come in rows."""
    found = []
    for _ in range(rng.integers(min(2, most - 3), most + 1)):
        along = int(rng.integers(3)) if axis is None else axis
        room, filled = np.delete(halves, along).min(), rng.random() < 0.35
        size, centre = (
            np.full(3, room * _between(rng, 0.1, 0.6)),
            rng.uniform(-0.9, 0.9, 3) * halves,
        )
        sides = ROUND if rng.random() < 0.6 else BOX
        if sides == BOX:
            size = np.minimum(size * 2.5 ** rng.uniform(-1, 1.5, 3), 0.8 * halves)
        size[along] = _between(rng, 0.04, 0.35) if filled else 1.05 * halves[along]
        centre[along] = halves[along] * rng.choice((-1, 1)) * (filled or rng.random() < 0.3)
        centre[along] += 0.9 * size[along] * np.sign(centre[along]) * filled
        step = np.eye(3)[(along + rng.integers(1, 3)) % 3] * centre * -2
        for share in np.linspace(0, 1, rng.choice((1, 1, 2, 2, 4))):
            found.append(_along(along, sides, size, centre + share * step, filled))
    return found


def _plate(rng: Generator) -> list[Prism]:
    halves = np.array([1, _between(rng, 0.15, 1), _between(rng, 0.01, 0.15)])
    sides = int(rng.choice((BOX, BOX, BOX, ROUND)))
    return [Prism(sides, halves), *_features(rng, halves, 5, 2)]


def _bracket(rng: Generator) -> list[Prism]:
    """Two to four walls of a box."""
    halves, wall = np.array([1, *10 ** rng.uniform(-0.7, 0, 2)]), _between(rng, 0.01, 0.12)
    walls = []
    for face in rng.permutation(6)[: rng.integers(2, 5)]:
        normal = np.eye(3)[face % 3]
        size = halves * np.where(rng.random(3) < 0.3, rng.uniform(0.3, 1, 3), 1)
        size = np.where(normal, wall, size)
        walls.append(Prism(BOX, size, (halves - size) * np.where(normal * (face > 2), 1, -1)))
    holes = _features(rng, halves, 5)
    return walls + [each for each in holes if not each.filled]


def _housing(rng: Generator) -> list[Prism]:
    halves = np.array([1, _between(rng, 0.3, 1), _between(rng, 0.1, 0.8)])
    wall, sides = halves.min() * _between(rng, 0.04, 0.3), int(rng.choice((BOX, BOX, BOX, ROUND)))
    opening = 2 * wall * np.array([rng.random() < 0.3, rng.random() < 0.2, 1])
    hollow = Prism(sides, halves - wall, opening, False)
    return [Prism(sides, halves), hollow, *_features(rng, halves, 6)]


def _block(rng: Generator) -> list[Prism]:
    halves = np.array([1, *10 ** rng.uniform(-0.8, 0, 2)])
    prisms = [Prism(BOX, halves)]
    for _ in range(rng.integers(1, 5)):
        size, centre = halves * rng.uniform(0.25, 1.1, 3), halves * rng.uniform(-1.1, 1.1, 3)
        sides, filled = int(rng.choice((BOX, ROUND))), rng.random() < 0.5
        prism = _along(int(rng.integers(3)), sides, size, centre, filled)
        slant = _about_z(rng.uniform(0, np.pi) * (rng.random() < 0.3))
        prisms.append(prism._replace(axes=prism.axes @ slant))
    return prisms + _features(rng, halves, 4)


def _profile(rng: Generator) -> list[Prism]:
    """A bar, a tube, or a section like L, U, T or H."""
    halves = np.array([1, _between(rng, 0.3, 1), _between(rng, 0.2, 12)])
    wall, kind = halves[1] * _between(rng, 0.05, 0.35), rng.choice((0, 0, 0, 1, 3, 4, 4, 4, 5, 6))
    inner = halves + np.array([-wall, -wall, 1])
    if kind == 0:
        return [Prism(BOX, (1, _between(rng, 0.08, 1), _between(rng, 0.5, 16)))]
    if kind < 5:
        shift = 2 * wall * np.array([kind == 4, kind >= 3, 0])
        return [Prism(BOX, halves), Prism(BOX, inner, shift, False)]
    cuts = [Prism(BOX, inner, (side, 2 * wall * (kind == 5), 0), False) for side in (-1, 1)]
    return [Prism(BOX, halves), *cuts]


def _fastener(rng: Generator) -> list[Prism]:
    length, head, height = _between(rng, 1, 16), rng.uniform(1.4, 2.2), rng.uniform(0.3, 1.1)
    sides = int(rng.choice((HEXAGON, ROUND)))
    prisms = [_disc(1, length, -length), Prism(sides, (head, head, height), (0, 0, 0.9 * height))]
    if rng.random() < 0.3:  # countersunk
        prisms += [_disc(1 + (head - 1) * k / 5, 0.15, 0.2 * k - 0.9) for k in range(1, 5)]
    if sides == ROUND:
        prisms.append(Prism(HEXAGON, (0.8, 0.8, height), (0, 0, 1.6 * height), False))
    return prisms


def _ring(rng: Generator) -> list[Prism]:
    """A washer, a nut, a bush or a bearing."""
    sides, bore = int(rng.choice((ROUND, ROUND, HEXAGON))), rng.uniform(0.25, 0.92)
    half = _between(rng, 0.25, 1.5) if sides == HEXAGON else _between(rng, 0.02, 2.5)
    prisms = [Prism(sides, (1, 1, half))]
    if rng.random() < 0.4:
        outer, inner = bore + (1 - bore) * np.array([0.75, 0.25])
        for z in rng.uniform(0.5, 1.8) * np.array([-half, half]):
            prisms += [_disc(outer, half, z, False), _disc(inner, half / 2, np.sign(z) * half / 2)]
    elif rng.random() < 0.3:
        prisms.append(_disc(rng.uniform(1.2, 2), _between(rng, 0.04, 0.2), -half))
    return [*prisms, _disc(bore, half + 0.3, 0, False)]


def _wheel(rng: Generator) -> list[Prism]:
    """A gear, a pulley or a flange."""
    half, hub, height = _between(rng, 0.03, 0.6), rng.uniform(0.25, 0.85), _between(rng, 0.05, 0.7)
    prisms, count = [_disc(1, half), _disc(hub, height, half)], int(_between(rng, 8, 30))
    if rng.random() < 0.5:
        around = Prism(ROUND, (4 / count, 1.6 / count, half), (1, 0, 0))
    else:
        around, count = Prism(ROUND, (0.08, 0.08, 1.1 * half), (0.8, 0, 0), False), count // 3 + 2
    for turn in map(_about_z, np.arange(count) * 2 * np.pi / count):
        prisms.append(around._replace(centre=np.array(around.centre) @ turn, axes=turn))
    if rng.random() < 0.25:
        prisms += [_disc(1.25, 0.04, z) for z in (-half, half)]
    return [*prisms, _disc(hub * rng.uniform(0.3, 0.85), half + height + 0.1, 0, False)]


def _shaft(rng: Generator) -> list[Prism]:
    """Steps along one axis, as a shaft, a motor, a coupling or a stand-off has."""
    prisms, z = [], 0.0
    for _ in range(rng.integers(1, 5)):
        radius, half = _between(rng, 0.2, 1), _between(rng, 0.15, 3)
        sides = int(rng.choice((ROUND, ROUND, ROUND, HEXAGON, BOX)))
        prisms.append(Prism(sides, (radius, radius, 1.01 * half), (0, 0, z + half)))
        z += 2 * half
    return prisms + [_disc(rng.uniform(0.1, 0.5), z / 1.9, z / 2, False)] * (rng.random() < 0.5)


def _pinned(rng: Generator) -> list[Prism]:
    """A body with rows of pins, legs or fins, as a connector, a chip or a heat sink has."""
    count, rows = int(_between(rng, 2, 20)), int(rng.integers(1, 3))
    halves = np.array([count, rows * _between(rng, 0.8, 3), _between(rng, 0.5, 3.5)])
    pin, prisms = _between(rng, 0.12, 0.5), [Prism(BOX, halves)]
    size, place = np.array([pin, pin, halves[2] + _between(rng, 1, 4)]), np.zeros(3)
    kind = rng.random()
    if kind < 0.3:  # legs at the sides
        size[1:], place[2], rows = (halves[1] + rng.uniform(0.5, 2), pin / 2), -halves[2] / 2, 1
    else:
        place[2] = (size[2] - halves[2]) * rng.uniform(-1, 1)
        size[1] = halves[1] / rows if kind < 0.45 else pin
    for x in 2 * np.arange(count) + 1 - count:
        for y in (2 * np.arange(rows) + 1 - rows) * halves[1] / rows:
            prisms.append(Prism(BOX, size, place + np.array([x, y, 0])))
    return prisms


def _pipe(rng: Generator) -> Doubles:
    """An elbow, an open or closed ring, or a spring."""
    turns = rng.choice((0.125, 0.25, 0.25, 0.5, 0.85, 1, rng.uniform(3, 10)))
    radius = _between(rng, 0.04, 0.8 if turns < 1 else 0.25)
    radii = radius * rng.choice((1, rng.uniform(0.7, 1)), POINTS)
    along, around = rng.random((2, POINTS)) * 2 * np.pi
    reach, along = 1 + radii * np.cos(around), along * turns
    rise = along * radius * rng.uniform(0.35, 1) * (turns > 1)
    return np.stack(
        [reach * np.cos(along), reach * np.sin(along), radii * np.sin(around) + rise], 1
    )


def _about_z(angle: float) -> Doubles:
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]])
