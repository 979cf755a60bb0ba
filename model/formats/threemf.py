"""3MF: the items of the build, with their components from any part of the package."""

import weakref
from array import array
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from ..errors import InputError
from ..instancing import Mesh
from ..limits import Limits
from ..shape import Shape, Unit
from .archive import Archive
from .faults import damaged
from .scene import IDENTITY, NO_FACES, Matrices, Node, Primitive, flatten
from .threemf_slicers import MEMBERS, Attributes, Settings, Volume, printed
from .units import named_unit

# Extensions that define geometry in other ways than by triangles.
_UNREADABLE = ("beamlattice", "boolean", "displacement", "securecontent", "volumetric", "implicit")


def read(data: bytes, format: str, limits: Limits) -> Shape:
    package = _Package(Archive(data, limits), limits)
    root = package.model(package.root_path)
    return flatten(root.build, package.node, format, root.unit, limits)


class _Package:
    def __init__(self, archive: Archive, limits: Limits) -> None:
        self.limits = limits
        self.points = self.faces = self.instances = self._edited_faces = 0
        self.unprinted: set[Node] = set()  # objects of the type `other`
        self._archive = archive
        self._members = {_path(name): name for name in archive.names}
        self._models: dict[str, _Model] = {}

    @cached_property
    def root_path(self) -> str:
        targets = []

        def relationship(_: str, attributes: Attributes) -> None:
            if attributes.get("Type", "").endswith("/3dmodel"):
                targets.append(_path(attributes["Target"]))

        if "_rels/.rels" in self._members:
            self.parse("_rels/.rels", relationship)
        return targets[0] if targets else "3d/3dmodel.model"

    @cached_property
    def _settings(self) -> Settings:
        settings = Settings()
        for member in MEMBERS:
            if member in self._members:
                self.parse(member, settings.element)
        return settings

    def model(self, path: str) -> _Model:
        if path not in self._models:
            self._models[path] = _Model(self, path)
        return self._models[path]

    def node(self, key: Hashable) -> Node:
        """An object as it is printed. Its key is `path#id`, or the node itself."""
        if isinstance(key, Node):
            return key
        node, (path, _, number) = self._object(key), str(key).rpartition("#")
        if node in self.unprinted:
            return Node()
        if path != self.root_path or not (stated := self._settings.objects.get(number)):
            return node
        node = replace(node, name=stated.name or node.name)
        if node.primitives:
            return self._from_runs(node, [each for each in stated.volumes if each.run])
        return self._from_components(node, stated.volumes)

    def _object(self, key: Hashable) -> Node:
        path, _, number = str(key).rpartition("#")
        objects = self.model(path).objects
        if number not in objects:
            raise damaged(f"The 3MF places object {number[:20]}, which it does not hold")
        return objects[number]

    def _from_runs(self, node: Node, volumes: list[Volume]) -> Node:
        if all(each.is_printed for each in volumes):
            return node
        points, faces = node.primitives[0].geometry
        unlisted = np.ones(len(faces), bool)
        for each in volumes:
            unlisted[each.run] = False
        runs: list[Any] = [each.run for each in volumes]
        if unlisted.any():
            volumes, runs = [Volume(), *volumes], [unlisted, *runs]
        meshes = self._counted((points, faces[run]) for run in runs)
        left = [mesh for _, mesh in printed(volumes, meshes)]
        if all(mesh[0] is points for mesh in left):
            left = [(points, np.concatenate([NO_FACES, *(faces for _, faces in left)]))]
        return replace(node, primitives=[Primitive.of(*mesh) for mesh in left if len(mesh[1])])

    def _from_components(self, node: Node, stated: list[Volume]) -> Node:
        by_id: dict[str, list[Volume]] = {}
        for each in reversed(stated):  # one mesh may serve several
            by_id.setdefault(each.id, []).append(each)
        numbers = [str(key).rpartition("#")[2] for key, _ in node.children]
        volumes = [(by_id.get(number) or [Volume()]).pop() for number in numbers]
        if any(each.is_negative for each in volumes):
            meshes = self._counted(map(self._mesh, node.children))
            left = [
                (volume, Node([Primitive.of(*mesh)]), IDENTITY)
                for volume, mesh in printed(volumes, meshes)
                if len(mesh[1])
            ]
        else:
            left = [
                (volume, self._object(key), pose)
                for volume, (key, pose) in zip(volumes, node.children, strict=True)
                if volume.is_printed and self._object(key) not in self.unprinted
            ]
        name = node.name if len(left) == 1 else ""  # an object of one part goes by its own name
        children: list[tuple[Hashable, Matrices]] = [
            (replace(part, name=name or volume.name or part.name), pose)
            for volume, part, pose in left
        ]
        return replace(node, children=children)

    def _mesh(self, child: tuple[Hashable, Matrices]) -> Mesh:
        shape = flatten(Node(children=[child]), self._object, "3mf", "mm", self.limits)
        return shape.points, NO_FACES if shape.faces is None else shape.faces

    def _counted(self, meshes: Iterable[Mesh]) -> list[Mesh]:
        """Any number of volumes can use the same triangles."""
        made = []
        for mesh in meshes:
            self._edited_faces += len(mesh[1])
            self.limits.check("faces", self._edited_faces)
            made.append(mesh)
        return made

    def parse(
        self,
        path: str,
        element: Callable[[str, Attributes], None],
        progress: Callable[[], None] = lambda: None,
    ) -> None:
        """Stream a member's XML, which as a tree would take many times its size."""
        if path not in self._members:
            raise damaged(f"The archive lacks the 3MF model {path[:80]!r}")
        parser = expat.ParserCreate()
        parser.StartElementHandler = element
        parser.StartDoctypeDeclHandler = _refuse_doctype
        for chunk in self._archive.chunks(self._members[path]):
            parser.Parse(chunk)
            progress()
        parser.Parse(b"", True)


class _Model:
    """One XML part of the package."""

    def __init__(self, package: _Package, path: str) -> None:
        self.unit: Unit = "mm"
        self.build = Node()
        self.objects: dict[str, Node] = {}
        self._package = weakref.proxy(package)  # a cycle would keep the upload in memory
        self._path = path
        self._object = Node()
        self._words: tuple[list[str], list[str]] = [], []  # coordinates and corners, not yet read
        self._coordinates, self._corners = array("d"), array("i")
        coordinates, corners = self._words

        def element(name: str, attributes: Attributes) -> None:
            if self._prefix:
                name = name.removeprefix(self._prefix)
            if name == "triangle":
                corners.extend((attributes["v1"], attributes["v2"], attributes["v3"]))
            elif name == "vertex":
                coordinates.extend((attributes["x"], attributes["y"], attributes["z"]))
            else:
                self._element(name, attributes)

        self._prefix = ""
        package.parse(path, element, self._convert)
        self._close_object()

    def _element(self, name: str, attributes: Attributes) -> None:
        if name.endswith(":model"):  # the core namespace has a prefix
            self._prefix, name = name.removesuffix("model"), "model"
        if name == "model":
            self.unit = named_unit(attributes.get("unit", "")) or "mm"
            for prefix in attributes.get("requiredextensions", "").split():
                namespace = attributes.get(f"xmlns:{prefix}", "").lower()
                if needed := next((each for each in _UNREADABLE if each in namespace), None):
                    raise InputError(
                        f"The file requires the 3MF extension {needed!r}, which is not supported. "
                        "Export it as a plain triangle mesh."
                    )
        elif name == "object":
            self._close_object()
            self._object = Node(name=attributes.get("name") or attributes.get("partnumber", ""))
            self.objects[attributes["id"].strip()] = self._object
            if attributes.get("type") == "other":
                self._package.unprinted.add(self._object)
        elif name in ("component", "item"):
            self._package.instances += 1
            self._package.limits.check("instances", self._package.instances // 2)
            path = next(
                (_path(v) for k, v in attributes.items() if k.endswith(":path")), self._path
            )
            key = f"{path}#{attributes['objectid'].strip()}"
            parent = self.build if name == "item" else self._object
            parent.children.append((key, _transform(attributes.get("transform"))))

    def _convert(self) -> None:
        package, (coordinates, corners) = self._package, self._words
        package.points += len(coordinates) // 3
        package.faces += len(corners) // 3
        package.limits.check("points", package.points)
        package.limits.check("faces", package.faces)
        self._coordinates.extend(map(float, coordinates))
        self._corners.extend(map(int, corners))
        coordinates.clear()
        corners.clear()

    def _close_object(self) -> None:
        self._convert()
        if self._coordinates or self._corners:
            points = np.frombuffer(self._coordinates).reshape(-1, 3)
            faces = np.frombuffer(self._corners, np.intc).reshape(-1, 3)
            self._object.primitives.append(Primitive.of(points, faces))
            self._coordinates, self._corners = array("d"), array("i")


def _path(name: str) -> str:
    return unquote(name).replace("\\", "/").removeprefix("./").lstrip("/").lower()


def _transform(text: str | None) -> Matrices:
    if not text:
        return IDENTITY
    matrix = np.eye(4)
    matrix[:3] = np.array(text.split(), float).reshape(4, 3).T
    return matrix[None]


def _refuse_doctype(*_: object) -> None:
    raise damaged("The 3MF's XML has a DOCTYPE, which the format forbids")
