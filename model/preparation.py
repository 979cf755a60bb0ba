"""From a shape to what the network takes. This half of the pipeline needs no model loaded."""

from typing import NamedTuple

import numpy as np

from .errors import InputError
from .geometry.patches import Patches, make_patches
from .geometry.settings import GeometrySettings
from .geometry.summary import Summary, measure
from .samples import sample_mesh
from .shape import Shape

MAX_VIEWS = 16


class Prepared(NamedTuple):
    summary: Summary
    views: list[Patches]  # one for each sampling of the shape


def prepare(shape: Shape, settings: GeometrySettings, views: int = 1) -> Prepared:
    if not 1 <= views <= MAX_VIEWS:
        raise InputError(f"views must be from 1 to {MAX_VIEWS}, not {views}.")
    summary, samples = measure(shape, settings.candidates, range(views))
    return Prepared(summary, [make_patches(p, settings, seed) for seed, p in enumerate(samples)])


def warm_up(settings: GeometrySettings) -> Patches:
    """Compile every geometry kernel, or load it from the cache, by preparing a mesh and a cloud."""
    prepare(sample_mesh("table"), settings)
    cloud = np.random.default_rng(0).random((settings.candidates + 1, 3))
    return prepare(Shape.cloud(cloud, "npy"), settings).views[0]
