"""From an upload to what a collection keeps of it, or searches with. For the engine's threads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...model.answers import Analysis
from ...model.geometry.settings import GeometrySettings
from ...model.geometry.summary import Summary
from ...model.matching import Surface
from ...model.pipeline import Model
from ...model.preparation import Prepared, prepare
from ...model.render.pictures import picture
from ...model.shape import Shape
from ..engine.engine import SMALL_BYTES, Engine
from ..engine.upload import Upload
from ..metrics import Timings

LENGTHY = SMALL_BYTES + 1  # as a size, it queues work where it holds up no small request


@dataclass(frozen=True)
class Embedded:
    summary: Summary
    vectors: dict[str, np.ndarray]  # by the hash that the collection knows the model by
    surface: Surface | None
    parts: dict[str, bytes]


def embed(
    engine: Engine,
    source: Upload | Shape,
    models: dict[str, Model],
    timings: Timings,
    to_store: bool = False,
    to_compare: bool = False,
) -> Embedded:
    """The file is read once, however many models there are."""
    geometries = [model.manifest.geometry for model in models.values()]
    then = partial(_derive, geometries=geometries, to_store=to_store, to_compare=to_compare)
    prepared, surface, parts = (
        then(source) if isinstance(source, Shape) else engine.read(source, then, timings)
    )
    vectors = {
        hash: Analysis(
            model.manifest, one.summary, engine.infer(model, one.views, timings)
        ).vector()
        for (hash, model), one in zip(models.items(), prepared, strict=True)
    }
    return Embedded(prepared[0].summary, vectors, surface, parts)


def _derive(
    shape: Shape, geometries: Sequence[GeometrySettings], to_store: bool, to_compare: bool
) -> tuple[list[Prepared], Surface | None, dict[str, bytes]]:
    prepared = [prepare(shape, geometry) for geometry in geometries]
    if not to_store:
        return prepared, Surface.of(shape) if to_compare else None, {}
    surface = Surface.of(shape)
    return prepared, None, {"surface": surface.to_bytes(), "thumbnail": picture(surface.shape())}
