"""Why a fit that looks like a match may prove nothing."""

import numpy as np

from .fit import Fit
from .registration.identical_clouds import are_twins
from .surfaces.cloud import Cloud
from .surfaces.mesh import Mesh
from .surfaces.surface import Surface
from .surfaces.vectors import scale_of
from .survey import Side
from .tolerances import NOISE_IN_WALL

_POINTS_ON_MESH, _POINTS_ON_CLOUD = 1000, 4000  # the fewest that show a small revision
_SHARP, _BLURRED = 0.4, 1.5  # what two clouds allow, over their least spread
_SAMPLING = 3.0  # over the root of the count of points: how far that spread varies by chance
_HARMLESS_ERROR = 0.1  # of the tolerance
_WELDING = 2e-6  # the error of two meshes that are held whole
_FEW = 0.002  # of a surface
_NEARLY = 0.9  # coverage
_USE_FILES = "Compare the files themselves, or keep them in the collection."


def doubt_of_match(source: Surface, target: Surface, fit: Fit) -> str | None:
    if are_twins(source, target, fit.pose):
        return None
    sides = (fit.source, target), (fit.target, source)
    return (
        _simplified(source, target, fit, [side for side, other in sides if other.kind == "mesh"])
        or _too_sparse(source, target)
        or _too_blurred(source, target, fit)
    )


def doubt_of_piece(source: Surface, target: Surface, fit: Fit) -> str | None:
    if target.kind == "cloud":
        return _too_sparse(target, target)
    return None if fit.tolerance.of_sensor else _simplified(source, target, fit, [fit.source])


def doubt_of_difference(source: Surface, target: Surface, fit: Fit) -> str | None:
    """Sparse clouds of one part can seem to differ a little."""
    nearly = min(fit.source.coverage, fit.target.coverage) > _NEARLY
    return _too_sparse(source, target) if nearly and source.kind == target.kind else None


def _too_sparse(source: Surface, target: Surface) -> str | None:
    counts = [len(surface.points) for surface in (source, target) if surface.kind == "cloud"]
    least = _POINTS_ON_CLOUD if len(counts) == 2 else _POINTS_ON_MESH
    if not counts or min(counts) >= 0.95 * least:  # a few may have gone as strays
        return None
    return (
        f"A cloud of {min(counts):,} points is too sparse to tell a part from a revision of it. "
        f"Send {least:,} points or more, or a mesh."
    )


def _too_blurred(source: Surface, target: Surface, fit: Fit) -> str | None:
    if not fit.tolerance.is_default:
        return None
    scale = scale_of(fit.pose)
    if isinstance(source.skin, Cloud) and isinstance(target.skin, Cloud):
        blur = fit.tolerance.distance + float(np.median(target.skin.slack))
        # Between the two, the section shows only in the spreads.
        chance = _SAMPLING / min(source.skin.even, target.skin.even) ** 0.5
        alike = abs(source.spread[2] * scale - target.spread[2]) <= chance * target.spread[2]
        if blur <= (_BLURRED if alike else _SHARP) * target.spread[2]:
            return None
        return (
            "The shape is thin beside the clouds' noise and spacing, so its section does not show. "
            "Send denser clouds or a mesh, or give a tolerance."
        )
    skin, unit = (target.skin, 1.0) if target.kind == "mesh" else (source.skin, scale)
    assert isinstance(skin, Mesh)
    if fit.tolerance.noise <= NOISE_IN_WALL * skin.wall * unit:
        return None
    return (
        "The scan's noise is too large a share of the walls' thickness to confirm it. "
        "Send a finer scan, or give a tolerance."
    )


def _simplified(source: Surface, target: Surface, fit: Fit, sides: list[Side]) -> str | None:
    """What simplifying may have taken away counts against the fit."""
    errors = {"source": source.error * scale_of(fit.pose), "target": target.error}
    for name, surface in (("source", source), ("target", target)):
        if surface.kind == "cloud" and surface.error:
            return f"Only points of the {name}'s mesh are held. {_USE_FILES}"
    error, tolerance = sum(errors.values()), fit.tolerance.distance
    if error <= max(_HARMLESS_ERROR * tolerance, _WELDING) or all(
        side.weights @ (side.distances + error > tolerance) <= _FEW for side in sides
    ):
        return None
    name = max(errors, key=errors.__getitem__)
    return f"The {name} is held simplified, which could hide a difference. {_USE_FILES}"
