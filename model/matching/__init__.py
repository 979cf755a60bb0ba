"""Laying one shape on another from any pose, and saying where they differ."""

import numpy as np

from ..geometry.summary import measure
from ..samples import sample_mesh
from ..shape import Shape
from .comparing import compare
from .inspection.answers import Findings
from .inspection.inspecting import Inspection
from .registration.pose_search import Registration
from .surfaces.grid import in_spatial_order
from .surfaces.simplifying import simplify
from .surfaces.surface import Surface
from .verdict import MATCHES, VERDICTS, Comparison, Verdict

__all__ = [
    "MATCHES",
    "VERDICTS",
    "Comparison",
    "Findings",
    "Inspection",
    "Surface",
    "Verdict",
    "compare",
    "warm_up",
]


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, by finding a scan on its mesh."""
    shape = sample_mesh("chair")
    mesh, scan = Surface.of(shape), Surface.of(Shape.cloud(measure(shape, 256)[1][0], "npy"))
    Registration(scan, mesh, None, hasty=True).piece(np.eye(4))
    assert mesh.faces is not None
    simplify(mesh.points, mesh.faces, len(mesh.faces) - 1)
    in_spatial_order(scan.points)
    compare(mesh, mesh)
