import threading

import pytest
from clouds import blob, npy_of, stl_of
from serving import app_client, refusal, wait_for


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


def test_work_past_its_deadline_is_dropped(client, monkeypatch):
    engine, gate, analysed = client.app.state.engine, threading.Event(), []
    monkeypatch.setattr(engine, "answer", lambda *arguments: analysed.append(arguments))
    engine.submit(0, gate.wait)
    response = client.post("/v1/embed", content=stl_of("table"))
    gate.set()
    engine.submit(0, int).result()
    assert (refusal(response)[0], analysed) == (408, [])
    wait_for(lambda: engine.admission.shapes == 0)
