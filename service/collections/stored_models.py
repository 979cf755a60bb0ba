"""The models that collections pin: a loaded one of the same hash, or else the store's own copy."""

import json
import tempfile
import threading
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from ...model.errors import BundleError
from ...model.pipeline import Model
from ...model.preparation import warm_up
from ...model.runtime.bundle import GRAPH, MANIFEST, Bundle
from ...model.runtime.resources import Device
from ..engine.engine import Engine
from ..errors import ConflictError
from .store.catalogue import Catalogue
from .store.records import Pin, Space


class Pinned:
    def __init__(self, engine: Engine, catalogue: Catalogue) -> None:
        self._catalogue, self._device = catalogue, engine.settings.device
        self._models = {model.bundle.hash: model for model in engine.models.values()}
        self._loading = threading.Lock()

    def model(self, space: Space) -> Model:
        if space.hash not in self._models:
            with self._loading:
                if space.hash not in self._models:
                    self._models[space.hash] = load(self._catalogue.pin(space).files, self._device)
        return self._models[space.hash]


@lru_cache(8)
def pin_of(model: Model) -> Pin:
    """All that serving needs of a bundle. The weights for further training are left out."""
    try:
        graph = model.bundle.read(GRAPH)
    except BundleError as error:
        raise ConflictError(
            f"The bundle {model.manifest.name!r} has changed on disk since it was loaded, so a "
            "collection cannot keep a copy of it. Restart the service."
        ) from error
    return pin_with(model, {MANIFEST: json.dumps(asdict(model.manifest)).encode(), GRAPH: graph})


def pin_with(model: Model, files: dict[str, bytes]) -> Pin:
    width = model.session.run([warm_up(model.manifest.geometry)]).embedding.shape[1]
    return Pin(model.bundle.hash, model.manifest.name, width, files)


def load(files: dict[str, bytes], device: Device) -> Model:
    with tempfile.TemporaryDirectory(prefix="anypose-") as folder:
        for name in (MANIFEST, GRAPH):
            Path(folder, name).write_bytes(files.get(name, b""))
        try:
            return Model(Bundle.open(folder), device)
        except BundleError as error:
            cause = str(error).replace(folder, "(copy)")
            raise ConflictError(f"The collection's own model cannot be loaded. {cause}") from error
