"""The models that collections pin: a loaded one of the same hash, or else the store's own copy."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from ...model.errors import BundleError
from ...model.runtime.bundle import GRAPH, MANIFEST, Bundle
from ..engine.dispatcher import Dispatcher
from ..engine.engine import Engine
from ..engine.tasks.shapes import Load
from ..errors import ConflictError
from .store.catalogue import Catalogue
from .store.records import Pin, Space


class StoredModels:
    def __init__(self, engine: Engine, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._bundles = {bundle.hash: bundle for bundle in engine.bundles.values()}

    def of(self, *spaces: Space) -> dict[str, Bundle]:
        """By the hash that the collection knows each by."""
        for space in spaces:
            if space.hash not in self._bundles:
                self._bundles[space.hash] = stored_bundle(self._catalogue.pin(space).files)
        return {space.hash: self._bundles[space.hash] for space in spaces}


def pin_of(dispatcher: Dispatcher, bundle: Bundle) -> Pin:
    """All that serving needs of a bundle. The weights for further training are left out."""
    files = {MANIFEST: json.dumps(asdict(bundle.manifest)).encode(), GRAPH: bundle.read(GRAPH)}
    return Pin(bundle.hash, bundle.manifest.name, dispatcher.run(Load(bundle)), files)


def stored_bundle(files: Mapping[str, bytes]) -> Bundle:
    try:
        return Bundle.of(files)
    except BundleError as error:
        raise ConflictError(f"The collection's own model cannot be loaded. {error}") from error
