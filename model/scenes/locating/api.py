"""Locating in process: `anypose.model.locate`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...comparison import named
from ...errors import InputError
from ...matching import Surface
from ...samples import sample_mesh
from ...shape import Unit
from ...sources import Source, as_shape
from ..sample import sample_scan
from .answers import Instances, check_min_score, instances
from .descriptors import describe_views
from .scene import Scene


def locate(
    scan: Source,
    models: Any,
    min_score: float | None = None,
    model_units: Unit | None = None,
    **reading: Any,
) -> Instances:
    """The body that POST /v1/collections/{name}/locate returns, with no collection.

    The models are a file, a folder, a mapping from ids, or a list of paths or of other sources,
    which are named by their places in it. The rest of the options are the scan's `ReadOptions`.
    """
    check_min_score(min_score)
    several = isinstance(models, Mapping | list | tuple) or (
        isinstance(models, str | os.PathLike) and Path(models).is_dir()
    )
    samples = {}
    for id, source in named(models if several else [models]).items():
        try:
            samples[id] = Surface.of(as_shape(source, units=model_units)).to_bytes()
        except InputError as error:
            raise type(error)(f"In the model {id}: {error}") from error
    if not samples:
        raise InputError("There are no models to look for. Give at least one.")
    return instances(Scene.of(as_shape(scan, **reading)), samples, min_score)


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, by finding a table in a room."""
    table = Surface.of(sample_mesh("table"))
    describe_views(table)
    scan = replace(sample_scan(60), viewpoint=np.zeros(3))
    instances(Scene.of(scan), {"table": table.to_bytes()})
