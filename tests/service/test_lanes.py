import os
import signal
import threading
from functools import partial

import pytest
from clouds import stl_of

from anypose.model.answers import Analysis
from anypose.model.errors import InputError
from anypose.service.engine.engine import Engine
from anypose.service.engine.pool import Lane, in_worker
from anypose.service.engine.tasks import Question
from anypose.service.engine.upload import Upload
from anypose.service.metrics import Timings
from anypose.service.settings import Settings


@pytest.fixture
def lane():
    lane = Lane("test", 3, Settings())
    yield lane
    lane.close()


def test_every_job_gets_its_own_result_or_error(lane):
    futures = [lane.submit(partial(divmod, 1000, number % 50)) for number in range(2000)]
    for number, future in enumerate(futures):
        if number % 50:
            assert future.result(10) == divmod(1000, number % 50)
        else:
            assert isinstance(future.exception(10), ZeroDivisionError)


def test_closing_drops_what_waits_and_refuses_more(lane):
    begun, gate = threading.Barrier(4), threading.Event()
    running = [lane.submit(lambda: (begun.wait(10), gate.wait(10))[1]) for _ in range(3)]
    begun.wait(10)
    waiting = lane.submit(int)
    lane.close()
    gate.set()
    assert waiting.cancelled() and all(future.result(10) for future in running)
    with pytest.raises(RuntimeError):
        lane.submit(int)


def test_a_worker_answers_as_the_service_would_even_after_it_is_killed():
    with Engine(Settings(device="cpu", workers=1), task="classify") as engine:
        engine.warm_up()
        model, question = engine.model(None, "classify"), Question(Analysis.classification, 2)

        def ask(data, alone=False):
            timings = Timings()
            job = partial(engine.answer, Upload(data), model, question, timings, alone)
            return engine.submit(0, job).result(), set(timings)

        expected = ask(stl_of("lamp"), alone=True)
        assert ask(stl_of("lamp")) == expected
        with pytest.raises(InputError, match="empty"):
            ask(b"")
        kill = partial(in_worker, signal.raise_signal, signal.SIGKILL)
        before = engine.submit(0, partial(in_worker, os.getpid)).result()
        assert isinstance(engine.submit(0, kill).exception(), InputError)
        assert ask(stl_of("lamp")) == expected
        assert engine.submit(0, partial(in_worker, os.getpid)).result() != before
