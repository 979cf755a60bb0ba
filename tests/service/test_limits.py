import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from clouds import blob, npy_of, stl_of
from probes import PID, Call, wait_at, waiting_at
from serving import app_client, refusal, wait_for
from writers import npz

from anypose.service.engine.dispatcher import Dispatcher
from anypose.service.engine.task import Workspace


@pytest.fixture(scope="module")
def client():
    limits = {"max_upload_bytes": 50_000, "max_points": 1000, "max_faces": 100}
    with app_client(workers=1, queue_shapes=3, request_seconds=2, **limits) as client:
        yield client


@pytest.mark.parametrize(
    ("request_", "setting"),
    [
        ({"content": bytes(50_001)}, "MAX_UPLOAD_BYTES"),
        ({"content": iter([bytes(10_000)] * 6)}, "MAX_UPLOAD_BYTES"),
        ({"files": {"file": ("a.stl", bytes(50_001))}}, "MAX_UPLOAD_BYTES"),
        ({"content": npy_of(blob(0, 1001))}, "MAX_POINTS"),
        ({"json": {"points": [[0, 0, 0]] * 1001}}, "MAX_POINTS"),
        ({"content": stl_of("chair")}, "MAX_FACES"),
    ],
)
def test_input_past_a_limit_gets_413(client, request_, setting):
    status, detail = refusal(client.post("/v1/classify", **request_))
    assert status == 413 and setting in detail
    assert client.app.state.engine.admission.bytes == 0


def test_a_batch_that_could_never_fit_gets_413(client):
    status, detail = refusal(client.post("/v1/batch/embed", files=[("file", ("a", b"x"))] * 4))
    assert status == 413 and "QUEUE_SHAPES" in detail


@pytest.mark.parametrize("room", ["shapes", "bytes"])
def test_a_full_queue_gets_429(client, room):
    admission = client.app.state.engine.admission
    held = (admission.most_shapes, 0) if room == "shapes" else (0, admission.most_bytes - 10)
    admission.take(*held)
    response = client.post("/v1/embed", content=stl_of("table"))
    admission.give_back(*held)
    assert (refusal(response)[0], response.headers["retry-after"]) == (429, "1")
    assert client.post("/v1/embed", content=stl_of("table")).is_success


def test_a_lone_request_leaves_the_service_free_to_take_others(client, monkeypatch):
    begun, gate, run = threading.Event(), threading.Event(), Workspace.run
    monkeypatch.setattr(Workspace, "run", lambda *a: (begun.set(), gate.wait(10), run(*a))[2])
    with ThreadPoolExecutor(1) as pool:
        lone = pool.submit(client.post, "/v1/embed", content=stl_of("table"))
        assert begun.wait(10) and client.get("/livez").is_success and not lone.done()
        assert client.app.state.engine.admission.shapes == 1
        gate.set()


def test_work_past_its_deadline_is_dropped(client, tmp_path):
    engine, gate = client.app.state.engine, tmp_path / "gate"
    assert client.put("/v1/collections/late").is_success
    dispatcher = Dispatcher(engine)
    dispatcher.submit(Call(wait_at, (gate,)))
    wait_for(lambda: waiting_at(gate))
    needs_a_worker = npz(points=blob(0, 500))
    response = client.put("/v1/collections/late/shapes/a", content=needs_a_worker)
    gate.touch()
    dispatcher.run(PID)
    wait_for(lambda: engine.admission.shapes == 0)
    assert (refusal(response)[0], client.get("/v1/collections/late").json()["count"]) == (408, 0)
