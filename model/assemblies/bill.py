"""The bill of materials: a shape's distinct components, and where each stands."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import TypedDict

import numpy as np

from ..geometry.kernel import Doubles, Indices
from ..geometry.summary import Summary, measure
from ..limits import Limits
from ..printing import printable
from ..responses import response
from ..shape import Component, Shape
from .bodies import label_bodies, label_runs, rows_by_label
from .congruence import Catalogue, Piece

_IDENTITY = np.eye(4)[None]
_MAX_NAME, _RANGE = 200, 1e60
_RIGID = 1e-4  # the stretch that rounding leaves in a rotation


@response
class Entry(TypedDict):
    name: str
    other_names: list[str]
    """What the file calls further placements of it."""
    count: int
    size: float
    """In the units of `shape`."""
    faces: int
    transforms: list[list[list[float]]]
    """Of each placement: a rigid 4x4, rows first, from its own coordinates to the file's."""


@response
class Bill(TypedDict):
    shape: Summary
    components: list[Entry]
    """The distinct ones, in the order of the file."""


@dataclass(frozen=True, eq=False)
class Item:
    """One distinct component."""

    shape: Shape  # in its own coordinates, and the file's units
    size: float
    transforms: Doubles  # (k, 4, 4) rigid motions, from those coordinates to the file's
    names: tuple[str, ...]  # of each placement

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def count(self) -> int:
        return len(self.transforms)

    def answer(self) -> Entry:
        return Entry(
            name=self.name,
            other_names=list(dict.fromkeys(self.names))[1:],
            count=self.count,
            size=self.size,
            faces=0 if self.shape.faces is None else len(self.shape.faces),
            transforms=self.transforms.tolist(),
        )


def find_components(shape: Shape, limits: Limits) -> list[Item]:
    """An assembly's distinct components, in the order of the file. A single part has none.

    Raises LimitError past `max_components` distinct ones, or `max_instances` bodies.
    """
    components = _components(shape, limits)
    if sum(len(each.transforms) for each in components) < 2:
        return []
    items = _itemise(components, shape, limits)
    return items if sum(item.count for item in items) > 1 else []


def bill_of_materials(shape: Shape, limits: Limits) -> tuple[Bill, list[Item]]:
    """Here a single part, or a cloud, is its own one component."""
    summary, _ = measure(shape, 0, range(0))
    name = shape.components[0].name if shape.components else ""
    whole = Item(shape, summary["size"], _IDENTITY, (_name(name, 0),))
    items = find_components(shape, limits) or [whole]
    return Bill(shape=summary, components=[item.answer() for item in items]), items


def labels(assembly: str, names: Iterable[str], taken: Container[str]) -> list[str]:
    """Names for components among whole shapes, such as `pump.step#nut` and `pump.step#nut (2)`."""
    made: dict[str, None] = {}
    for name in names:
        choices = (f"{assembly}#{name}" + f" ({number})" * (number > 1) for number in count(1))
        made[next(each for each in choices if each not in made and each not in taken)] = None
    return list(made)


def _itemise(components: list[Component], whole: Shape, limits: Limits) -> list[Item]:
    # A file that places some mesh twice knows which components are one. There, another name is
    # another component, such as a washer of another metal.
    meshes = {id(each.faces) for each in components}
    by_name = sum(len(each.transforms) for each in components) > len(meshes)
    catalogue, faces = Catalogue(), 0
    seen: dict[tuple[int, bytes], tuple[int, Doubles] | None] = {}
    placements: dict[int, list[tuple[str, Doubles]]] = {}
    for each in components:
        for kinds, (stretch, motions) in enumerate(_rigid(each.transforms), 1):
            key = id(each.faces), stretch.astype(np.float32).tobytes()
            if key not in seen and each.faces is not None:
                faces += len(each.faces)
                limits.check("faces", faces)
                piece = Piece.of(_stretched(each.points, each.faces, stretch, whole))
                seen[key] = catalogue.add(piece, each.name if by_name else "") if piece else None
                limits.check("components", max(kinds, len(catalogue.parts)))
            if found := seen.get(key):
                placements.setdefault(found[0], []).append((each.name, motions @ found[1]))
    return [
        Item(
            part.shape,
            part.size,
            np.concatenate([motions for _, motions in placements[number]]),
            tuple(chain(*([_name(name, number)] * len(at) for name, at in placements[number]))),
        )
        for number, part in enumerate(catalogue.parts)
    ]


def _name(stated: str, number: int) -> str:
    return printable(stated[:_MAX_NAME]).strip() or f"body {number + 1}"


def _components(shape: Shape, limits: Limits) -> list[Component]:
    """Those of the file, or else its bodies."""
    stated = shape.components
    # Those that share the shape's own points are only groups of its faces.
    are_groups = len(stated) > 1 and stated[0].points is vars(shape).get("points")
    if not are_groups and sum(len(each.transforms) for each in stated) > 1:
        return list(stated)
    if shape.faces is None:
        return []
    lengths = [len(each.faces) for each in stated]  # type: ignore[arg-type]
    mesh = shape.points, shape.faces
    labels = label_runs(*mesh, lengths) if are_groups else label_bodies(*mesh)
    if labels.max() < 1:
        return []
    limits.check("instances", int(labels.max()) + 1)
    ends = np.cumsum(lengths)
    return [
        Component(
            stated[ends.searchsorted(rows[0], "right")].name if are_groups else "",
            shape.points,
            shape.faces[rows],
            _IDENTITY,
        )
        for rows in rows_by_label(labels)
    ]


def _rigid(transforms: Doubles) -> Iterator[tuple[Doubles, Doubles]]:
    """Each (3, 3) stretch or mirroring among the transforms, and the rigid motions that follow."""
    transforms = transforms[(np.abs(transforms) < _RANGE).all(axis=(1, 2))]
    linear = transforms[:, :3, :3]
    if not len(linear):
        return
    if np.abs(linear.mT @ linear - np.eye(3)).max() < _RIGID and np.linalg.det(linear).min() > 0:
        yield np.eye(3), transforms
        return
    u, scales, vt = np.linalg.svd(linear)
    flips = np.ones((len(u), 1, 3))
    flips[:, 0, 0] = np.sign(np.linalg.det(u @ vt))
    stretches, motions = flips.mT * (vt.mT * scales[:, None] @ vt), transforms.copy()
    motions[:, :3, :3] = u @ vt * flips
    while len(motions):
        gaps = np.abs(stretches - stretches[0]).max(axis=(1, 2))
        alike = gaps <= _RIGID * np.abs(stretches[0]).max()
        yield stretches[0], motions[alike]
        stretches, motions = stretches[~alike], motions[~alike]


def _stretched(points: Doubles, faces: Indices, stretch: Doubles, whole: Shape) -> Shape:
    used, corners = np.unique(faces, return_inverse=True)
    corners = corners[:, ::-1] if np.linalg.det(stretch) < 0 else corners
    return Shape.mesh(points[used] @ stretch.T, corners, whole.format, whole.units)
