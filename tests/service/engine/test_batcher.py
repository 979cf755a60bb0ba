import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
from serving import wait_for

from anypose.model.runtime.session import Inference
from anypose.service.engine.admission import Admission, Ticket
from anypose.service.engine.batcher import Batcher


def echo(views):
    return Inference(*[np.array(views)] * len(Inference._fields))


def test_those_who_wait_share_the_next_batch_and_get_their_own_rows():
    gate, sizes = threading.Event(), []

    def run(views):
        sizes.append(len(views))
        gate.wait()
        return echo(views)

    batcher = Batcher(run, most=6)
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(batcher.infer, [0, 100])]
        wait_for(lambda: sizes)
        calls += [pool.submit(batcher.infer, [i, 100 + i]) for i in range(1, 6)]
        wait_for(lambda: len(batcher._waiting) == 5)
        gate.set()
    assert [call.result().scores.tolist() for call in calls] == [[i, 100 + i] for i in range(6)]
    assert sizes == [2, 6, 4]


def test_many_threads():
    batcher = Batcher(echo, most=3)
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda i: batcher.infer([i]).scores.item(), range(2000))
        assert list(answers) == list(range(2000))


def test_a_failed_batch_frees_the_gpu():
    batcher = Batcher(lambda views: echo([1 / views[0]]), most=4)
    with pytest.raises(RuntimeError):
        batcher.infer([0])
    assert batcher.infer([4]).scores.item() == 0.25


def test_room_is_held_until_running_work_ends():
    admission, running = Admission(4, 100, 100), Future()
    ticket = Ticket(admission)
    ticket.grow_to(2, 60)
    ticket.release([running])
    assert (admission.shapes, admission.bytes) == (2, 60)
    running.set_result(None)
    assert (admission.shapes, admission.bytes) == (0, 0)
