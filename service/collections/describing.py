"""What is kept of an assembly's components, and of each shape's partial views."""

import threading
from collections.abc import Sequence

from ...model.errors import InputError
from ...model.runtime.bundle import Bundle
from ...model.scenes.locating.descriptors import VIEW_VERSION
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.storing import Describe, DescribeViews, SampledComponent
from ..engine.upload import Stored
from .store.records import Collection, Component, ComponentEntry
from .store.store import Store

_BATCH = 32
_one_batch = threading.Lock()  # or searches that come together would all work on the same shapes


def embed_components(
    sampled: Sequence[SampledComponent], models: dict[str, Bundle], dispatcher: Dispatcher
) -> list[ComponentEntry]:
    """On all cores. One that is too thin to embed is left out."""
    tasks = (Describe(Stored(each.blobs["surface"]), models, slow=True) for each in sampled)
    return [
        ComponentEntry(Component(each.name, each.uses, each.summary), result.vectors, each.blobs)
        for each, result in zip(sampled, dispatcher.map(tasks), strict=True)
        if not isinstance(result, InputError)
    ]


def add_views(store: Store, collection: Collection, dispatcher: Dispatcher) -> int:
    """For the next few rows that lack them. Returns how many those were."""
    with _one_batch:
        keys = store.backlog.next(collection, False, _BATCH)
        if keys:
            tasks = (DescribeViews(Stored(store.sample(key) or b"")) for key in keys)
            results = (None if isinstance(r, InputError) else r for r in dispatcher.map(tasks))
            store.backlog.add_views(collection, dict(zip(keys, results, strict=True)), VIEW_VERSION)
        return len(keys)
