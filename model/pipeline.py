"""A loaded bundle: shapes in, answers out."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from .answers import Analysis
from .errors import BundleError
from .formats import read
from .limits import Limits
from .preparation import prepare, warm_up
from .runtime.bundle import DEFAULT_SEGMENTER, GRAPH, Bundle
from .runtime.resources import Device
from .runtime.session import Session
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
        self.graph = bundle.read(GRAPH)
        self.session = Session(self.graph, example, device)
        trial, manifest = self.session.run([example]), self.manifest
        for what, names, output in (
            ("labels", manifest.labels, trial.scores),
            ("parts", manifest.parts, trial.parts),
        ):
            if len(names) != output.shape[-1]:
                raise BundleError(
                    f"The manifest in {bundle.folder} has {len(names)} {what}, but the graph has "
                    f"{output.shape[-1]}."
                )

    def classify(
        self, source: Source, top_k: int = 5, explain: bool = False, **options: Any
    ) -> dict[str, Any]:
        """The body that POST /v1/classify returns. The options are those of `analyse`."""
        model = self._able_to("classify")
        return model.analyse(source, whole=explain, **options).classification(top_k)

    def embed(self, source: Source, **options: Any) -> dict[str, Any]:
        """The body that POST /v1/embed returns. The options are those of `analyse`."""
        return self._able_to("embed").analyse(source, **options).embedding()

    def segment(
        self, source: Source, category: str | None = None, **options: Any
    ) -> dict[str, Any]:
        """The body that POST /v1/segment returns. The options are those of `analyse`."""
        model = self._able_to("segment")
        return model.analyse(source, whole=True, **options).segmentation(category)

    def analyse(
        self,
        source: Source,
        *,
        format: str | None = None,
        units: Unit | None = None,
        views: int = 1,
        whole: bool = False,
    ) -> Analysis:
        """One pass through the network. `whole` keeps the shape, for its parts or saliency."""
        shape = _shape(source, format, units)
        summary, patches, located = prepare(shape, self.manifest.geometry, views, whole)
        return Analysis(self.manifest, summary, self.session.run(patches), located)

    def _able_to(self, task: str) -> "Model":
        if task not in self.manifest.tasks:
            raise BundleError(
                f"{self.manifest.name} cannot {task}. It can {' and '.join(self.manifest.tasks)}."
            )
        return self

    def describe(self) -> dict[str, Any]:
        """An entry of GET /v1/models."""
        manifest = self.manifest
        return {
            "name": manifest.name,
            "tasks": list(manifest.tasks),
            "labels": list(manifest.labels),
            "parts": list(manifest.parts),
            "hash": self.bundle.hash,
            "device": self.session.device,
            "data": manifest.data,
            "terms": manifest.terms,
            "figures": manifest.figures,
        }


class Defaults(Model):
    """The shipped classifier, which hands segmentation to the shipped model for that."""

    def __init__(self, device: Device = "auto") -> None:
        super().__init__(Bundle.open(), device)

    @cached_property
    def _segmenter(self) -> Model:
        return Model(Bundle.open(DEFAULT_SEGMENTER), self.session.device)

    def _able_to(self, task: str) -> Model:
        return self._segmenter if task == "segment" else self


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
