"""Collada: the default scene's polygons, with instances, morphs and skins as they are posed."""

from collections.abc import Hashable, Iterator
from functools import cached_property, reduce
from xml.etree.ElementTree import Element, fromstring

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape
from .encoding import decode, utf8
from .faults import cut_off, damaged
from .polygons import Indices, Polygons, strip_triangles
from .scene import IDENTITY, Matrices, Node, Primitive, flatten
from .units import unit_of

Points = NDArray[np.float64]
_FACES = ("triangles", "polylist", "polygons", "trifans", "tristrips")


def read(data: bytes, format: str, limits: Limits) -> Shape:
    data = utf8(data)
    if b"<!ENTITY" in data:
        raise InputError("The Collada declares XML entities. Export it again without them.")
    document = _Document(fromstring(decode(data).lstrip()), limits)
    stated = document.root.find("asset/unit")
    metres = float(_numbers("1" if stated is None else stated.get("meter", "1"))[0])
    if not 0 < metres < np.inf:
        raise damaged("The Collada's unit is no length")
    unit = unit_of(metres)
    scale = IDENTITY if unit else IDENTITY * [metres, metres, metres, 1]
    # A skin follows its joints, whichever node holds it.
    skins = [(skin, scale) for skin in document.scene.iter("instance_controller")]
    root = Node(children=[(document.scene, scale), *(s for s in skins if document.is_skin(s[0]))])
    return flatten(root, document.node, format, unit or "m", limits)


class _Document:
    def __init__(self, root: Element, limits: Limits) -> None:
        self.root, self._limits = root, limits
        self._ids: dict[str, list[Element]] = {}  # which some writers give to several elements
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            if key := element.get("id"):
                self._ids.setdefault(key, []).append(element)
        self._meshes: dict[Element, Primitive] = {}
        self._loaded = np.zeros(2, np.int64)
        if (chosen := root.find("scene/instance_visual_scene")) is not None:
            self.scene = self._target(chosen.get("url"), "visual_scene")
        else:
            self.scene = _child(root, "library_visual_scenes/visual_scene")

    def node(self, element: Hashable) -> Node:
        assert isinstance(element, Element)
        if element.tag == "instance_controller":
            return Node([self._primitive(element)], name=element.get("url", "").lstrip("#"))
        node = Node(name=element.get("name", "") if element.tag == "node" else "")
        for child in element:
            if child.tag in ("node", "instance_node"):
                inner = child if child.tag == "node" else self._target(child.get("url"), "node")
                node.children.append((inner, _transform(inner)))
            elif child.tag == "instance_geometry":
                geometry = self._target(child.get("url"), "geometry")
                if geometry not in self._meshes:
                    self._meshes[geometry] = self._primitive(child)
                node.primitives.append(self._meshes[geometry])
            elif child.tag == "instance_controller":
                if not self.is_skin(child):
                    node.primitives.append(self._primitive(child))
                elif element not in self._parents:
                    raise InputError("The Collada instances a skinned node. Export it as GLB.")
        return node

    def is_skin(self, instance: Element) -> bool:
        return self._target(instance.get("url"), "controller").find("skin") is not None

    @cached_property
    def _parents(self) -> dict[Element, Element]:
        return {child: parent for parent in self.scene.iter() for child in parent}

    def _target(self, url: str | None, *tags: str) -> Element:
        for element in self._ids.get((url or "").removeprefix("#"), []):
            if element.tag in tags:
                return element
        raise InputError(
            f"The Collada refers to a {tags[0]} that it does not hold ({str(url)[:80]!r}). Export "
            "the scene as one file."
        )

    def _primitive(self, instance: Element) -> Primitive:
        points, mesh = self._posed(instance.get("url"), instance)
        polygons = Polygons(self._limits)
        for group in (each for each in mesh if each.tag in _FACES):
            for sizes, corners in _polygons(group):
                polygons.add(sizes, corners)
        faces = polygons.triangles(points)
        self._loaded += len(points), len(faces)
        self._limits.check("points", self._loaded[0])
        self._limits.check("faces", self._loaded[1])
        return Primitive.of(points, faces)

    def _posed(self, url: str | None, instance: Element) -> tuple[Points, Element]:
        """The vertices of a geometry or of a controller over one, and its mesh."""
        source = self._target(url, "geometry", "controller")
        if (skin := source.find("skin")) is not None:
            points, mesh = self._posed(skin.get("source"), instance)
            return self._skinned(points, skin, instance), mesh
        if (morph := source.find("morph")) is not None:
            base, mesh = self._posed(morph.get("source"), instance)
            targets, points = _child(morph, "targets"), base.copy()
            weights = self._values(targets, "MORPH_WEIGHT")[:, 0]
            for name, weight in zip(self._names(targets, "MORPH_TARGET"), weights, strict=True):
                if weight:
                    relative = morph.get("method") == "RELATIVE"
                    points += weight * (self._posed(name, instance)[0] - (0 if relative else base))
            return points, mesh
        if source.find("brep") is not None:
            raise InputError("The Collada holds exact surfaces. Export it as STEP, or as a mesh.")
        if (found := source.find("mesh")) is None:  # a spline
            return np.empty((0, 3)), source
        return self._values(_child(found, "vertices"), "POSITION", 3)[:, :3], found

    def _skinned(self, points: Points, skin: Element, instance: Element) -> Points:
        bound = _numbers(skin.findtext("bind_shape_matrix"))
        points = _moved(bound.reshape(4, 4), points) if len(bound) else points
        joints, influences = _child(skin, "joints"), _child(skin, "vertex_weights")
        roots = [self._target(e.text, "node") for e in instance.findall("skeleton")]
        nodes: dict[str | None, Element] = {}
        for top in (self.scene, *roots):
            for key in ("name", "id", "sid"):
                nodes |= {node.get(key): node for node in top.iter("node")}
        poses = np.array([self._world(nodes[name]) for name in self._names(joints, "JOINT")])
        poses = poses @ self._values(joints, "INV_BIND_MATRIX", 16).reshape(-1, 4, 4)
        poses = np.concatenate([poses, IDENTITY])  # joint -1 is the shape itself
        pairs = _numbers(influences.findtext("v"), np.int64)
        weights = self._values(influences, "WEIGHT")[_indices(influences, "WEIGHT", pairs), 0]
        owners = np.repeat(np.arange(len(points)), _counts(influences, len(weights)))
        moved = _moved(poses[_indices(influences, "JOINT", pairs)], points[owners])
        sums = [np.bincount(owners, weights * axis, len(points)) for axis in (*moved.T, 1)]
        return np.where(sums[3] > 0, np.divide(sums[:3], sums[3]), points.T).T

    def _world(self, node: Element) -> Matrices:
        pose = IDENTITY
        while node in self._parents:
            pose, node = _transform(node) @ pose, self._parents[node]
        return pose[0]

    def _source(self, owner: Element, semantic: str) -> Element:
        return self._target(_input(owner, semantic).get("source"), "source")

    def _names(self, owner: Element, semantic: str) -> list[str]:
        source = self._source(owner, semantic)
        return (source.findtext("Name_array") or source.findtext("IDREF_array") or "").split()

    def _values(self, owner: Element, semantic: str, width: int = 1) -> Points:
        accessor = _child(self._source(owner, semantic), "technique_common/accessor")
        values = _numbers(self._target(accessor.get("source"), "float_array").text)
        count, stride = int(accessor.get("count", 0)), int(accessor.get("stride", width))
        values = values[int(accessor.get("offset", 0)) :]
        if count < 0 or stride < width:
            raise damaged(f"A source of the Collada has fewer than {width} values an entry")
        if len(values) < count * stride:
            raise cut_off("values in an array", count * stride, len(values))
        return values[: count * stride].reshape(count, stride)


def _polygons(group: Element) -> Iterator[tuple[Indices, Indices]]:
    """The sizes and corners of a group's faces."""
    if group.find("ph") is not None:
        raise InputError("The Collada has polygons with holes. Export it with faces triangulated.")
    lists = [_indices(group, "VERTEX", _numbers(p.text, np.int64)) for p in group.findall("p")]
    corners = np.concatenate([np.empty(0, np.int64), *lists])
    if not len(corners):
        return
    if group.tag == "polylist":
        yield _counts(group, len(corners)), corners
    elif group.tag in ("polygons", "trifans"):
        yield np.array([len(each) for each in lists]), corners
    else:
        if group.tag == "tristrips":
            corners = strip_triangles(np.insert(corners, np.cumsum([*map(len, lists)]), -1))
        elif len(corners) < 3 * (count := int(group.get("count", 0))):
            raise cut_off("triangles", count, len(corners) // 3)
        yield np.full(corners.size // 3, 3), corners


def _indices(group: Element, semantic: str, numbers: Indices) -> Indices:
    """One input's share of the numbers, in which the inputs take turns."""
    stride = 1 + max(int(each.get("offset", 0)) for each in group.findall("input"))
    return numbers.reshape(-1, stride)[:, int(_input(group, semantic).get("offset", 0))]


def _counts(group: Element, total: int) -> Indices:
    counts = _numbers(group.findtext("vcount"), np.int64)
    if ((counts < 0) | (counts > total)).any() or counts.sum() != total:
        raise damaged(f"The counts in the Collada's <{group.tag}> do not add up to its indices")
    return counts


def _transform(node: Element) -> Matrices:
    steps = []
    for step in node:
        matrix = np.eye(4)
        match step.tag:
            case "matrix":
                matrix = _numbers(step.text).reshape(4, 4)
            case "translate":
                matrix[:3, 3] = _numbers(step.text).reshape(3)
            case "scale":
                matrix[:3, :3] *= _numbers(step.text).reshape(3)
            case "rotate":
                *axis, angle = _numbers(step.text)
                turn = np.multiply(axis, angle / (np.linalg.norm(axis) or 1))
                matrix[:3, :3] = Rotation.from_rotvec(turn, degrees=True).as_matrix()
            case "lookat" | "skew" if node.find(".//instance_geometry") is not None:
                raise InputError(f"The Collada places a mesh by <{step.tag}>. Export it as GLB.")
            case _:
                continue
        steps.append(matrix)
    return reduce(np.matmul, steps, IDENTITY)


def _moved(poses: Matrices, points: Points) -> Points:
    return (poses[..., :3, :3] @ points[..., None])[..., 0] + poses[..., :3, 3]


def _input(owner: Element, semantic: str) -> Element:
    return _child(owner, f"input[@semantic='{semantic}']")


def _child(parent: Element, path: str) -> Element:
    if (found := parent.find(path)) is None:
        raise damaged(f"The Collada's <{parent.tag[:40]}> lacks its {path}")
    return found


def _numbers(text: str | None, dtype: type = np.float64) -> np.ndarray:
    text = (text or "").strip().replace(",", ".")
    return np.fromstring(text, dtype, sep=" ") if text else np.empty(0, dtype)
