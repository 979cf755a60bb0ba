"""Random household objects and furniture for simulated scenes: meshes in metres, with z up."""

from itertools import product

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from anypose.model.samples import sample_mesh
from anypose.model.shape import Shape


def household(count, seed=0):
    """Boxes, cans, bottles, mugs, bowls, balls and tools of many sizes."""
    rng = np.random.default_rng(seed)
    odds = [0.42, 0.22, 0.07, 0.1, 0.08, 0.04, 0.07]
    return [_joined(kind(rng)) for kind in rng.choice(_HOUSEHOLD, count, p=odds)]


def moulded(count, seed=0):
    """Household things, with fewer boxes, bent and rippled as meshes from a scanner are."""
    rng, shapes = np.random.default_rng(seed), []
    for kind in rng.choice([*_HOUSEHOLD, _bottle, _tool], count):
        mesh = _joined(kind(rng))
        size = np.linalg.norm(np.ptp(mesh.points, axis=0))
        points, faces = trimesh.remesh.subdivide_to_size(mesh.points, mesh.faces, size / 14)
        for rate, most in ((5, 0.05), (25, 0.004)):
            waves = np.sin(points @ rng.normal(0, rate / size, (3, 3)) + rng.uniform(0, 7, 3))
            points = points + size * rng.uniform(0, most) * waves
        shapes.append(Shape.mesh(points, faces, "stl"))
    return shapes


def furniture(count, seed=0):
    rng = np.random.default_rng(seed)
    kinds = [_chair, _table, _sofa, _shelves, _stand, _cabinet, _sample]
    odds = [0.28, 0.2, 0.14, 0.08, 0.1, 0.06, 0.14]
    return [_joined(kind(rng)) for kind in rng.choice(kinds, count, p=odds)]


def hollow(rng):
    """A mug or a pot, up to a saucepan's size."""
    return _changed(_joined(_mug(rng)), rng.uniform(1, 1.3))


def slab(corner, opposite):
    box = trimesh.creation.box()
    return Shape.mesh(corner + (box.vertices + 0.5) * np.subtract(opposite, corner), box.faces, "")


def _joined(parts):
    starts = np.cumsum([0, *(len(part.points) for part in parts)])
    faces = [part.faces + start for part, start in zip(parts, starts, strict=False)]
    return Shape.mesh(np.concatenate([part.points for part in parts]), np.concatenate(faces), "stl")


def _changed(mesh, scale=1, turn=(0, 0, 0), shift=0):
    return Shape.mesh(Rotation.from_rotvec(turn).apply(mesh.points * scale) + shift, mesh.faces, "")


def _turned(*profile):
    solid = trimesh.creation.revolve(np.array([(0, 0), *profile, (0, profile[-1][1])]))
    return Shape.mesh(solid.vertices, solid.faces, "")


def _carton(rng):
    size = rng.permutation(rng.uniform([0.09, 0.06, 0.025], [0.29, 0.2, 0.09]))
    if rng.random() < 0.7:
        return [slab((0, 0, 0), size)]
    ball = trimesh.creation.icosphere(2)  # pulled apart, it gives round edges
    radius = rng.uniform(0.004, 0.012)
    corners = np.where(ball.vertices > 1e-9, size - 2 * radius, 0)
    return [Shape.mesh(corners + radius * ball.vertices, ball.faces, "")]


def _can(rng):
    radius = rng.uniform(0.028, 0.055) * rng.choice([1, 1, 1, 1.8])
    height = rng.uniform(0.05, 0.24 if radius < 0.055 else 0.12)
    return [_turned((radius, 0), (radius * rng.choice([1, 1, 0.85, 1.2]), height))]


def _bottle(rng):
    radius, neck, body, shoulder, cap = rng.uniform([3, 1.2, 9, 1, 2], [5, 2.2, 18, 6, 7]) / 100
    profile = (radius, 0), (radius, body), (neck, body + shoulder), (neck, body + shoulder + cap)
    return [_changed(_turned(*profile), [1, rng.choice([1, 0.65]), 1])]


def _mug(rng):
    if rng.random() < 0.4:
        return [_changed(sample_mesh("cup"), rng.uniform(0.85, 1.4, 2)[[0, 0, 1]])]
    radius, height, taper = rng.uniform([0.035, 0.07, 0.7], [0.11, 0.13, 1.1])
    inside = (radius - 0.004, height), (taper * radius - 0.004, 0.003)
    lip = radius + rng.choice([0, 0.008])
    parts = [_turned((taper * radius, 0), (radius, height - 0.005), (lip, height), *inside)]
    for side in (-1, 1) if radius > 0.07 and rng.random() < 0.6 else ():
        near, far = side * radius * 0.97, side * (radius + 0.03)
        parts.append(slab((near, -0.025, height - 0.025), (far, 0.025, height - 0.015)))
    return parts


def _bowl(rng):
    outside = [(0.5, 0), (0.75, 0.2), (0.92, 0.45), (1, 0.75)]
    inside = [(0.94, 0.75), (0.86, 0.46), (0.7, 0.24), (0.47, 0.07)]
    return [_changed(_turned(*outside, *inside), rng.uniform(0.055, 0.1, 2)[[0, 0, 1]])]


def _ball(rng):
    solid = trimesh.creation.icosphere(2)
    radii = rng.uniform(0.03, 0.05) * np.array([rng.choice([1, 1.6]), 1, 1])
    return [Shape.mesh(solid.vertices * radii, solid.faces, "")]


def _tool(rng):
    """A body with limbs, like a drill, a clamp or a toy."""
    parts = []
    for limb in range(rng.integers(2, 5)):
        rod = _turned((1, 0), (1, 1)) if rng.random() < 0.6 else slab((-1, -1, 0), (1, 1, 1))
        size = rng.uniform([0.008, 0.008, 0.06], [0.022, 0.022, 0.13]) * (1 if limb else 1.4)
        turn = (rng.choice([-1, 1]) * rng.uniform(0.9, 2) if limb else 0, 0, 0)
        parts.append(_changed(rod, size, turn, (0, 0, rng.uniform(0, 0.08) if limb else 0)))
    return [_changed(part, turn=(0, np.pi / 2, 0)) for part in parts]


_HOUSEHOLD = [_carton, _can, _bottle, _mug, _bowl, _ball, _tool]


def _legs(rng, width, depth, height):
    thick, inset = rng.uniform(0.025, 0.07), rng.choice([0, 0.04])
    if rng.random() < 0.2:
        return [_changed(_pedestal(rng, height), shift=(width / 2, depth / 2, 0))]
    xs = inset, width - inset - thick
    if rng.random() < 0.2:
        return [slab((x, 0, 0), (x + thick, depth, height)) for x in xs]
    corners = product(xs, (inset, depth - inset - thick))
    return [slab((x, y, 0), (x + thick, y + thick, height)) for x, y in corners]


def _pedestal(rng, height):
    foot, pole = rng.uniform([0.13, 0.015], [0.25, 0.04])
    return _turned((foot, 0), (foot, 0.03), (pole, 0.05), (pole, height))


def _chair(rng):
    width, seat, thick, back = rng.uniform([0.4, 0.38, 0.02, 0.35], [0.55, 0.48, 0.09, 0.6])
    rest = [slab((0, 0, rng.choice([0, 0, 0.2])), (width, -thick, back))]
    if rng.random() < 0.4:
        rest = [slab((0, 0, z), (width, -0.02, z - 0.08)) for z in np.arange(back, 0.1, -0.15)]
    rest += [slab((x, 0, 0), (x + 0.035, -0.035, back)) for x in (0, width - 0.035)]
    lean = (-rng.uniform(0, 0.25), 0, 0)
    parts = [_changed(part, turn=lean, shift=(0, width, seat)) for part in rest]
    for x in (0, width - 0.04) if rng.random() < 0.3 else ():
        parts += [slab((x, 0, seat + 0.2), (x + 0.04, width, seat + 0.23))]
        parts += [slab((x, 0, seat), (x + 0.04, 0.04, seat + 0.2))]
    cushion = slab((0, 0, seat), (width, width, seat + thick))
    return [*parts, cushion, *_legs(rng, width, width, seat)]


def _table(rng):
    width, depth, height, thick = rng.uniform([0.6, 0.5, 0.45, 0.02], [1.8, 1, 0.8, 0.1])
    if rng.random() < 0.2:
        top = _turned((depth / 1.6, 0), (depth / 1.6, thick))
        return [_pedestal(rng, height), _changed(top, shift=(0, 0, height))]
    return [slab((0, 0, height), (width, depth, height + thick)), *_legs(rng, width, depth, height)]


def _sofa(rng):
    """Or, without arms and deeper, a bed."""
    width, depth, seat, back, arm = rng.uniform([0.8, 0.8, 0.35, 0.7, 0.1], [2.1, 1, 0.5, 1, 0.25])
    if rng.random() < 0.25:
        return [slab((0, 0, 0), (width, 2, seat)), slab((0, 2, 0), (width, 2.06, back))]
    rise = rng.uniform(seat + 0.12, back)
    arms = [slab((x, 0, 0), (x + arm, depth, rise)) for x in (-arm, width)]
    rest = slab((0, depth - 0.2, 0), (width, depth, back))
    return [slab((0, 0, 0), (width, depth, seat)), rest, *arms]


def _shelves(rng):
    width, depth, height = rng.uniform([0.6, 0.25, 0.8], [1.2, 0.4, 1.9])
    levels = np.linspace(0, height, rng.integers(3, 7))
    boards = [slab((0, 0, z), (width, depth, z + 0.025)) for z in levels]
    sides = [slab((x, 0, 0), (x + 0.025, depth, height)) for x in (0, width)]
    return [*boards, *sides, slab((0, depth, 0), (width, depth + 0.01, height))]


def _stand(rng):
    """A lamp or a screen."""
    height, half, tall = rng.uniform([0.3, 0.15, 0.2], [1.4, 0.3, 0.4])
    head = _turned((half, 0), (half * rng.uniform(0.4, 1), tall))
    if rng.random() < 0.3:
        head = slab((-1.5 * half, -0.03, 0), (1.5 * half, 0.03, 1.5 * tall))
    return [_pedestal(rng, height), _changed(head, shift=(0, 0, height))]


def _cabinet(rng):
    return [slab((0, 0, 0), rng.uniform([0.4, 0.35, 0.4], [1.2, 0.6, 1.5]))]


def _sample(rng):
    name = rng.choice(["chair", "table", "lamp", "airplane", "tool"])
    if name == "tool":
        return [_changed(part, 6) for part in _tool(rng)]
    scale = 0.035 if name == "airplane" else 1
    return [_changed(sample_mesh(name), scale * rng.uniform(0.85, 1.15, 3))]
