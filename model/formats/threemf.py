"""3MF: the items of the build, with their components from any part of the package."""

import weakref
from array import array
from collections.abc import Callable, Hashable
from functools import cached_property
from urllib.parse import unquote
from xml.parsers import expat

import numpy as np

from ..errors import InputError
from ..limits import Limits
from ..shape import Shape, Unit
from .archive import Archive
from .faults import damaged
from .scene import IDENTITY, Matrices, Node, Part, flatten
from .units import named_unit

Attributes = dict[str, str]

# Extensions that define geometry in other ways than by triangles.
_UNREADABLE = ("beamlattice", "boolean", "displacement", "securecontent", "volumetric", "implicit")
_SLICER_SETTINGS = "metadata/slic3r_pe_model.config"
_AIDS = {("modifier", "1")} | {
    ("volume_type", kind) for kind in ("ParameterModifier", "SupportBlocker", "SupportEnforcer")
}


def read(data: bytes, format: str, limits: Limits) -> Shape:
    package = _Package(Archive(data, limits), limits)
    root = package.model(package.root_path())
    return flatten(root.build, package.node, format, root.unit, limits)


class _Package:
    def __init__(self, archive: Archive, limits: Limits) -> None:
        self.limits = limits
        self.points = self.faces = self.instances = 0
        self._archive = archive
        self._members = {_path(name): name for name in archive.names}
        self._models: dict[str, _Model] = {}

    def root_path(self) -> str:
        targets = []

        def relationship(_: str, attributes: Attributes) -> None:
            if attributes.get("Type", "").endswith("/3dmodel"):
                targets.append(_path(attributes["Target"]))

        if "_rels/.rels" in self._members:
            self.parse("_rels/.rels", relationship)
        return targets[0] if targets else "3d/3dmodel.model"

    @cached_property
    def slicer_aids(self) -> dict[str, list[slice]]:
        """By object, the runs of triangles that are PrusaSlicer's modifiers, not the part."""
        aids: dict[str, list[slice]] = {}
        owner, run = "", slice(0)

        def element(name: str, attributes: Attributes) -> None:
            nonlocal owner, run
            setting = attributes.get("key"), attributes.get("value")
            if name == "object":
                owner = attributes["id"]
            elif name == "volume":
                run = slice(int(attributes["firstid"]), int(attributes["lastid"]) + 1)
            elif setting == ("volume_type", "NegativeVolume"):
                raise InputError(
                    "The 3MF has a negative volume, which only its slicer can subtract. Export "
                    "the part from the slicer as STL."
                )
            elif setting in _AIDS:
                aids.setdefault(owner, []).append(run)

        if _SLICER_SETTINGS in self._members:
            self.parse(_SLICER_SETTINGS, element)
        return aids

    def model(self, path: str) -> "_Model":
        if path not in self._models:
            self._models[path] = _Model(self, path)
        return self._models[path]

    def node(self, key: Hashable) -> Node:
        path, _, number = str(key).rpartition("#")
        objects = self.model(path).objects
        if number not in objects:
            raise damaged(f"The 3MF places object {number[:20]}, which it does not hold")
        return objects[number]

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
        self._object, self._id = Node(), ""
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
            self._object, self._id = Node(), attributes["id"].strip()
            wanted = attributes.get("type") != "other"  # such as a slicer's modifier
            self.objects[self._id] = self._object if wanted else Node()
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
            if aids := self._package.slicer_aids.get(self._id):
                wanted = np.ones(len(faces), bool)
                for run in aids:
                    wanted[run] = False
                faces = faces[wanted]
                if not len(faces):
                    points = points[:0]
            self._object.parts.append(Part(len(points), len(faces), lambda: (points, faces)))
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
