"""Workers are forked from one process that has their code loaded: they start at once, and share."""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import tempfile

if sys.platform == "win32":
    CONTEXT = multiprocessing.get_context("spawn")
else:
    CONTEXT = multiprocessing.get_context("forkserver")
    CONTEXT.set_forkserver_preload([f"{__package__}.worker_process"])
    # For that process: with huge pages, a large file does not spend a third of its time in faults.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    try:
        tempfile.gettempdir()  # where that process's socket goes
    except FileNotFoundError:  # the disk is full, and the service must still start
        tempfile.tempdir = "/dev/shm"


def start(with_kernels: bool = False) -> None:
    """Start that process, if it has not been. It loads beside the caller."""
    if sys.platform != "win32":
        if with_kernels:
            CONTEXT.set_forkserver_preload([f"{__package__}.preload"])
        multiprocessing.forkserver.ensure_running()
