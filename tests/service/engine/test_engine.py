import os
import signal
import sys
import time

import pytest
from clouds import stl_of
from probes import PID, Call, wait_at, waiting_at
from serving import wait_for

from anypose.model.errors import InputError, LimitError
from anypose.model.formats import read
from anypose.model.pipeline import Model
from anypose.model.sources import ReadOptions
from anypose.service.engine import engine as engines
from anypose.service.engine.dispatcher import Dispatcher
from anypose.service.engine.engine import Engine
from anypose.service.engine.tasks.shapes import Classify, Segment
from anypose.service.engine.upload import Upload
from anypose.service.errors import UnavailableError
from anypose.service.settings import Settings


def engine_with(**options):
    return Engine(Settings(**{"device": "cpu", "workers": 1} | options))


@pytest.fixture
def dispatcher():
    with engine_with(max_reader_bytes=4 << 30) as engine:
        yield Dispatcher(engine)


@pytest.mark.parametrize(
    ("task", "error", "cause"),
    [
        (Call(os.abort), InputError, "crashed"),
        (Call(time.sleep, (60,)), LimitError, "MAX_PARSE_SECONDS"),
        pytest.param(
            Call(bytearray, (5 << 30,)),
            LimitError,
            "MAX_READER_BYTES",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="no memory limit here"),
        ),
    ],
)
def test_a_failing_task_costs_only_itself(task, error, cause):
    with engine_with(max_parse_seconds=2, max_reader_bytes=4 << 30) as engine:
        run = Dispatcher(engine).run
        before = run(PID)
        with pytest.raises(error, match=cause):
            run(task)
        assert run(PID) not in (before, os.getpid())


def test_an_ordinary_refusal_keeps_the_process(dispatcher):
    before = dispatcher.run(PID)
    with pytest.raises(InputError, match="empty"):
        dispatcher.run(Call(read, (b"",)))
    assert dispatcher.run(PID) == before


def test_a_worker_killed_from_outside_costs_a_retry_and_then_a_503(dispatcher, tmp_path):
    os.kill(dispatcher.run(PID), signal.SIGKILL)  # while it is idle
    future = dispatcher.submit(PID)
    first, gate = future.result(), tmp_path / "gate"
    future = dispatcher.submit(Call(wait_at, (gate,)))
    wait_for(lambda: waiting_at(gate))
    os.kill(first, signal.SIGKILL)
    gate.touch()
    assert future.result() != first
    with pytest.raises(UnavailableError, match="killed"):
        dispatcher.run(Call(signal.raise_signal, (signal.SIGKILL,)))


def test_every_task_gets_its_own_result_or_error_in_order():
    with engine_with(workers=3) as engine:
        tasks = (Call(divmod, (1000, n)) if n % 50 else Call(read, (b"",)) for n in range(500))
        for number, result in enumerate(Dispatcher(engine).map(tasks)):
            assert result == divmod(1000, number) if number % 50 else isinstance(result, InputError)


def test_slow_tasks_hold_up_no_quick_one(dispatcher, tmp_path):
    gate = tmp_path / "gate"
    slow = Dispatcher(dispatcher.engine, background=True).submit(Call(wait_at, (gate,)))
    quick = dispatcher.run(PID)
    gate.touch()
    assert slow.result() != quick


def test_closing_drops_what_waits_and_refuses_more(tmp_path):
    with engine_with() as engine:
        dispatcher, gate = Dispatcher(engine), tmp_path / "gate"
        running, waiting = dispatcher.submit(Call(wait_at, (gate,))), dispatcher.submit(PID)
        wait_for(lambda: waiting_at(gate))
    assert waiting.cancelled() and isinstance(running.exception(10), UnavailableError)
    with pytest.raises(RuntimeError):
        dispatcher.submit(PID)


def test_a_worker_the_shortcut_and_python_give_one_answer(dispatcher, model):
    bundle = dispatcher.engine.bundles.find(None, "classify")
    task = Classify(Upload(stl_of("lamp")), bundle, views=2)
    inline = dispatcher.submit(task, alone=True)
    assert inline.done()
    assert inline.result() == dispatcher.run(task) == model.classify(stl_of("lamp"), views=2)
    assert {"read", "geometry", "network"} <= dispatcher.timings.keys()


def test_with_a_gpu_the_workers_send_their_graphs_to_one_batcher(model, monkeypatch):
    opened = []

    def on_the_cpu(bundle, device):
        opened.append((bundle.manifest.name, device))
        return Model(bundle, "cpu")

    monkeypatch.setattr(engines, "Model", on_the_cpu)
    with engine_with(workers=2) as engine:
        engine.device, upload = "cuda", Upload(stl_of("chair"))
        classifier, segmenter = (engine.bundles.find(None, t) for t in ("classify", "segment"))
        results = list(Dispatcher(engine).map([Classify(upload, classifier)] * 6))
        assert opened == [(classifier.manifest.name, "cuda")]
        assert Dispatcher(engine).run(Segment(upload, segmenter)) == model.segment(upload.data)
    expected = model.classify(upload.data)["predictions"][0]
    assert all(each["predictions"][0] == pytest.approx(expected) for each in results)


def test_packed_formats_are_never_read_in_the_services_process():
    assert Upload(b"x", "a.STL").is_plain() and Upload(b"\x93NUMPY").is_plain()
    packed = [
        Upload(b"glTF"),
        Upload(b"x", "a.laz"),
        Upload(b"PK", "a.npy"),
        Upload(b"x", "a.stl", ReadOptions("3mf")),
        Upload(b"glTF", "stl"),
    ]
    assert not any(upload.is_plain() for upload in packed)
