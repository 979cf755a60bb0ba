"""What locating needs of a scan: the objects' points, and where the sensor saw nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...geometry.kernel import Doubles, Floats, Indices
from ...geometry.summary import Summary
from ...shape import Shape, Unit
from ..scan import Scan, prepare_scan
from ..sight import RangeImage
from ..splitting import split
from .descriptors import VIEW_WIDTH, describe_query
from .foreground import Foreground
from .readings import Readings

_DESCRIBED, _LEAST_DESCRIBED = 24, 24  # the most objects, and the fewest points of one
_FEW = 3  # objects, into which a crop of one may have been split
_SMALLEST = 5.0  # in spacings of the scan
_LARGEST = 3.0  # in extents of all that is on the table or floor


@dataclass(frozen=True)
class Scene:
    summary: Summary
    height_scale: float  # which the file's z has been multiplied by
    viewpoint: Doubles | None
    stated: bool  # whether the viewpoint was given, rather than inferred
    foreground: Foreground
    readings: Readings  # empty where there is no viewpoint
    whole: Scan | None  # thinned, with nothing taken away; None if nothing was

    @classmethod
    def of(cls, shape: Shape) -> Self:
        scan = prepare_scan(shape)
        return cls.prepared(scan, split(scan), shape.height_scale, shape.viewpoint is not None)

    @classmethod
    def prepared(
        cls, scan: Scan, objects: Indices, height_scale: float = 1.0, stated: bool = True
    ) -> Self:
        """`objects` numbers the object of each of the scan's points, or is -1."""
        readings, eye = Readings.none(), scan.likely_viewpoint
        if eye is not None:
            crowd = len(scan.cloud) / len(scan.points)
            finer = scan.spacing[scan.owner] * min(max(1.1 / crowd**0.5, 0.3), 1)
            readings = Readings.of(scan.cloud, finer, (objects + 1).astype("i4")[scan.owner], eye)
        foreground = Foreground.of(scan, objects, readings.image)
        whole = _without_supports(scan) if scan.supports else None
        return cls(scan.summary, height_scale, eye, stated, foreground, readings, whole)

    def as_crop(self) -> Self:
        """For a scan of one object, whose flat sides have passed for a table or walls."""
        if self.whole is None:
            return self
        objects = np.zeros(len(self.whole.points), np.int32)
        return self.prepared(self.whole, objects, self.height_scale, self.stated)

    @property
    def image(self) -> RangeImage:
        return self.readings.image

    @property
    def blind(self) -> bool:
        return self.viewpoint is None

    @property
    def sizes_shown(self) -> tuple[float, float]:
        """The least and the greatest size of a model that could be found."""
        extent = float(12 * self.foreground.surfels.points.var(axis=0).sum()) ** 0.5
        return _SMALLEST * self.foreground.spacing, _LARGEST * extent

    def vectors(self, units: Unit | None) -> Floats:
        """Vectors of the largest objects, to be looked up among the views of stored shapes."""
        points, objects = self.foreground.surfels.points, self.foreground.objects
        counts = np.bincount(objects, minlength=1)
        counts[0] = 0
        largest = np.argsort(-counts, kind="stable")[:_DESCRIBED]
        pieces = [points[objects == k] for k in largest if counts[k] >= _LEAST_DESCRIBED]
        if self.whole and len(pieces) <= _FEW:
            pieces.append(self.whole.points)
        vectors = [describe_query(piece, self.summary["units"] or units) for piece in pieces]
        return np.array(vectors, np.float32).reshape(-1, VIEW_WIDTH)


def _without_supports(scan: Scan) -> Scan:
    count = len(scan.points)
    thinned = replace(scan, cloud=scan.points, owner=np.arange(count, dtype=np.int32))
    return replace(thinned, planes=[], supports=[], background=np.zeros(count, bool))
