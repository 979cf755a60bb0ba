"""A loaded bundle: shapes in, answers out."""

import os
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .answers import Analysis
from .bundle import GRAPH, Bundle
from .errors import BundleError
from .formats import read
from .limits import Limits
from .preparation import prepare, warm_up
from .resources import Device
from .runtime import Session
from .shape import Shape, Unit

Source = str | os.PathLike[str] | bytes | Shape | ArrayLike


class Model:
    """Safe to share between threads.

    A source is a file's path, a file's bytes, or an (n, 3) array of points. `format` overrides the
    file's name and signature, `units` applies where the file states none, and `views` averages over
    that many samplings.
    """

    def __init__(self, bundle: Bundle, device: Device = "auto") -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        example = warm_up(self.manifest.geometry)
        self.session = Session(bundle.read(GRAPH), example, device)
        classes, labels = self.session.run([example]).scores.shape[1], len(self.manifest.labels)
        if classes != labels:
            raise BundleError(
                f"The manifest in {bundle.folder} has {labels} labels, but the graph has {classes}."
            )

    def classify(self, source: Source, top_k: int = 5, **options: Any) -> dict[str, Any]:
        """The body that POST /v1/classify returns. The options are those of `analyse`."""
        return self.analyse(source, **options).classification(top_k)

    def embed(self, source: Source, **options: Any) -> dict[str, Any]:
        """The body that POST /v1/embed returns. The options are those of `analyse`."""
        return self.analyse(source, **options).embedding()

    def analyse(
        self,
        source: Source,
        *,
        format: str | None = None,
        units: Unit | None = None,
        views: int = 1,
    ) -> Analysis:
        """One pass through the network, from which both answers come."""
        prepared = prepare(_shape(source, format, units), self.manifest.geometry, views)
        return Analysis(self.manifest, prepared.summary, self.session.run(prepared.views))

    def describe(self) -> dict[str, Any]:
        """An entry of GET /v1/models."""
        manifest = self.manifest
        return {
            "name": manifest.name,
            "tasks": list(manifest.tasks),
            "labels": list(manifest.labels),
            "hash": self.bundle.hash,
            "device": self.session.device,
            "data": manifest.data,
            "terms": manifest.terms,
            "figures": manifest.figures,
        }


def _shape(source: Source, format: str | None, units: Unit | None) -> Shape:
    if isinstance(source, Shape):
        return source
    if isinstance(source, bytes):
        return read(source, format=format, units=units)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        Limits().check("upload_bytes", path.stat().st_size)
        return read(path.read_bytes(), format=format, name=path.name, units=units)
    return Shape.cloud(source, "npy", units)
