"""From a shape to what the network takes. This half of the pipeline needs no model loaded."""

from typing import NamedTuple

import numpy as np

from .errors import InputError
from .geometry.patches import EvenSample, Patches, even_sample, patches_of
from .geometry.settings import GeometrySettings
from .geometry.summary import Summary, measure
from .geometry.upsampling import Placement, blend, evaluate
from .samples import sample_mesh
from .shape import Shape, conversion

MAX_VIEWS = 16


class Located(NamedTuple):
    """For answers about each point or triangle: the whole shape, and where its views lie in it."""

    shape: Shape
    views: list[Patches]
    placements: list[Placement]
    sample: EvenSample  # of the first view


class Prepared(NamedTuple):
    summary: Summary
    views: list[Patches]  # one for each sampling of the shape
    located: Located | None


def prepare(
    shape: Shape, settings: GeometrySettings, views: int = 1, whole: bool = False
) -> Prepared:
    """`whole` keeps the shape, for its parts, saliency or way up."""
    if not 1 <= views <= MAX_VIEWS:
        raise InputError(f"views must be from 1 to {MAX_VIEWS}, not {views}.")
    summary, drawn = measure(shape, settings.candidates, range(views))
    samples = [even_sample(points, settings, seed) for seed, points in enumerate(drawn)]
    unit = conversion(shape.units, settings.unit)
    patches = [patches_of(each, settings, unit) for each in samples]
    if not whole:
        return Prepared(summary, patches, None)
    placements = [*map(EvenSample.placement, samples, patches, strict=True)]
    return Prepared(summary, patches, Located(shape, patches, placements, samples[0]))


def warm_up(settings: GeometrySettings) -> Patches:
    """Compile every geometry kernel, or load it from the cache, by preparing a mesh and a cloud."""
    prepare(sample_mesh("table"), settings)
    cloud = np.random.default_rng(0).random((settings.candidates + 1, 3))
    patches = prepare(Shape.cloud(cloud, "npy"), settings).views[0]
    rows, terms, _ = blend(patches.centres, patches.centres)
    evaluate(np.zeros((settings.centres, 4, 1), np.float32), rows, terms)
    return patches
