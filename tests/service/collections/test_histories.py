"""A random history of writes, jobs, backups and restarts leaves what a plain dict would hold."""

import json
import random
from contextlib import ExitStack
from functools import partial

import pytest
import trimesh
from clouds import blob, npy_of
from fastapi.testclient import TestClient
from serving import ended

from anypose.model.runtime.bundle import DEFAULT_BUNDLE
from anypose.service.api.app import create_app
from anypose.service.collections.jobs.runner import Runner
from anypose.service.collections.library import Library
from anypose.service.collections.opening import embedded_store, shared_store
from anypose.service.engine.engine import Engine
from anypose.service.settings import Settings

PARTS = "/v1/collections/parts"
_BAR = trimesh.creation.box([1, 2, 9])
PLATE = (_BAR + _BAR.copy().apply_translation([9, 0, 0])).export(file_type="stl")
FILES = [PLATE, *(npy_of(blob(seed, 64)) for seed in range(3))]
IDS = ["a", "A", "a#0", "b/é", "c"]


class History:
    """Each step is done to the service and to `held`: by id, the file and the metadata."""

    def __init__(self, engine, open_store, stack, rng):
        self.engine, self.open_store, self.stack, self.rng = engine, open_store, stack, rng
        self.held, self.etags = {}, {}  # by id, the last two tags
        self.restart()
        self.client.put(PARTS)

    def put(self):
        data, metadata = self.rng.choice(FILES), {"n": self.rng.randrange(3)}
        id, params = self.rng.choice(IDS), {"metadata": json.dumps(metadata)}
        self._write("PUT", id, (data, metadata), True, content=data, params=params)

    def patch(self):
        id, metadata = self.rng.choice(IDS), self.rng.choice([{}, {"n": 1}, {"n": [0, 2]}])
        after = self.held.get(id, [None])[0], metadata
        self._write("PATCH", id, after, id in self.held, json={"metadata": metadata})

    def delete(self):
        id = self.rng.choice(IDS)
        self._write("DELETE", id, None, id in self.held)

    def reindex(self):
        """It runs on, through the steps that follow."""
        model = DEFAULT_BUNDLE if self.client.get(PARTS).json()["model"] == "other" else "other"
        assert self.client.post(f"{PARTS}/reindex?model={model}").status_code == 202

    def duplicates(self):
        assert ended(self.client, self.client.post(f"{PARTS}/duplicates"))["status"] == "done"
        groups = self.client.get(f"{PARTS}/duplicates").json()["groups"]
        found = [{g["representative"], *(m["name"] for m in g["members"])} for g in groups]
        equal = [{id for id, held in self.held.items() if held[0] == data} for data in FILES]
        assert sorted(map(sorted, found)) == sorted(sorted(ids) for ids in equal if len(ids) > 1)

    def restore(self):
        export = self.client.get(f"{PARTS}/export").content
        assert self.client.delete(PARTS).is_success
        assert self.client.post(f"{PARTS}/import", content=export).json()["left_out"] == []

    def restart(self):
        self.stack.close()
        library = Library(self.engine, self.stack.enter_context(self.open_store()))
        self.stack.enter_context(Runner(library))
        app = create_app(self.engine, None, library)
        self.client = self.stack.enter_context(TestClient(app, "http://localhost"))

    def agrees(self):
        get, held = self.client.get, self.held
        card, records = get(PARTS).json(), get(f"{PARTS}/shapes").json()["shapes"]
        assert card["count"] == len(held)
        assert card["components"] == sum(data == PLATE for data, _ in held.values())
        assert [(r["id"], r["metadata"]) for r in records] == [
            (i, held[i][1]) for i in sorted(held)
        ]
        if held:
            data = held[id := self.rng.choice(sorted(held))][0]
            assert get(f"{PARTS}/files/{id.replace('#', '%23')}").content == data
            params = {"filter": '{"n": {"ne": 1}}'}
            hits = self.client.post(f"{PARTS}/search", content=data, params=params).json()
            assert {hit["id"]: hit["score"] > 0.9999 for hit in hits["results"]} == {
                id: file == data for id, (file, fields) in held.items() if fields != {"n": 1}
            }

    def _write(self, method, id, after, possible, **request):
        headers, allowed = {}, True
        if id in self.etags and self.rng.random() < 0.4:
            now = self.client.get(f"{PARTS}/shapes/{id.replace('#', '%23')}").json().get("etag")
            etag = self.rng.choice(self.etags[id])
            headers, allowed = {"If-Match": etag}, etag == now
        url = f"{PARTS}/shapes/{id.replace('#', '%23')}"
        response = self.client.request(method, url, headers=headers, **request)
        assert response.status_code == (412 if not allowed else 200 if possible else 404)
        if response.is_success:
            self.etags[id] = [*self.etags.get(id, [])[-1:], response.json()["etag"]]
            self.held = {key: value for key, value in (self.held | {id: after}).items() if value}


@pytest.mark.parametrize(("shared", "seed"), [(False, 0), (True, 1)])
def test_any_history_agrees_with_a_dict(shared, seed, other_bundle, tmp_path, request):
    manifest = json.loads((path := other_bundle / "manifest.json").read_text())
    path.write_text(json.dumps(manifest | {"name": "other"}))
    url = request.getfixturevalue("postgres").new_database() if shared else None
    open_store = partial(shared_store, url) if url else partial(embedded_store, tmp_path / "data")
    settings = Settings(device="cpu", workers=1, model=[str(other_bundle)])
    steps = (
        24 * ["put"] + 8 * ["patch", "delete"] + 2 * ["reindex", "duplicates", "restore", "restart"]
    )
    (rng := random.Random(seed)).shuffle(steps)
    with Engine(settings) as engine, ExitStack() as stack:
        history = History(engine, open_store, stack, rng)
        for step in steps:
            getattr(history, step)()
            history.agrees()
        assert history.client.get(f"{PARTS}/check").json()["damaged"] == []
