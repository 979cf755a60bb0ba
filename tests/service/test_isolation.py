import os
import sys
import time
from functools import partial

import pytest

from anypose.model.errors import InputError, LimitError
from anypose.model.formats import read
from anypose.service.engine.upload import Upload
from anypose.service.engine.worker import Worker


@pytest.fixture
def worker():
    worker = Worker(seconds=2, memory=4 << 30)
    yield worker
    worker.close()


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        ((os.abort,), InputError, "crashed"),
        ((time.sleep, 60), LimitError, "MAX_PARSE_SECONDS"),
        pytest.param(
            (bytearray, 5 << 30),
            LimitError,
            "MAX_READER_BYTES",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="no memory limit here"),
        ),
    ],
)
def test_a_failing_reader_costs_only_its_own_call(worker, call, error, cause):
    before = worker.run(os.getpid)
    with pytest.raises(error, match=cause):
        worker.run(*call)
    assert worker.run(os.getpid) not in (before, os.getpid())


def test_an_ordinary_refusal_keeps_the_process(worker):
    before = worker.run(os.getpid)
    with pytest.raises(InputError, match="empty"):
        worker.run(read, b"")
    assert worker.run(os.getpid) == before


def test_what_comes_first_is_done_once_and_off_the_clock():
    worker, first = Worker(seconds=0.5, memory=4 << 30), partial(time.sleep, 0.7)
    assert worker.run(int, first=first) == 0
    first = partial(os.umask, 0o123)
    assert [worker.run(os.umask, 0o77, first=first) for _ in range(2)] == [0o123, 0o77]
    worker.close()


def test_packed_formats_are_never_read_in_the_services_process():
    assert Upload(b"x", "a.STL").is_plain() and Upload(b"\x93NUMPY").is_plain()
    packed = [
        Upload(b"glTF"),
        Upload(b"x", "a.laz"),
        Upload(b"PK", "a.npy"),
        Upload(b"x", "a.stl", "3mf"),
        Upload(b"glTF", "stl"),
    ]
    assert not any(upload.is_plain() for upload in packed)
