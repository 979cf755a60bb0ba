"""Made-up entries, for testing a store without geometry."""

from hashlib import sha256

import numpy as np

from anypose.service.collections.store.records import Entry, File, Pin, Record

WIDTH = 24
PIN = Pin("first", "first", WIDTH, {"graph": b"1"})


def vectors(count, seed=0, width=WIDTH):
    """Unit vectors in 40 clusters; vector i is of cluster i % 40."""
    rng = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(40, width))
    made = centres[np.arange(count) % 40] + 0.5 * rng.normal(size=(count, width))
    return (made / np.linalg.norm(made, axis=1, keepdims=True)).astype(np.float32)


def entry(id, vector=None, metadata=None, size=1.0, units=None, file=b"", **more_vectors):
    vector = vectors(1)[0] if vector is None else vector
    shape = {"size": size, "units": units}
    record = Record(
        str(id), metadata or {}, shape, File(None, len(file), sha256(file).hexdigest(), True), ""
    )
    return Entry(record, {PIN.hash: vector, **more_vectors}, {"file": file})
