"""Where training runs: the device, the cores, and the other processes under `torchrun`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from ...model.errors import DeviceError
from ...model.runtime.resources import Device, cpu_count


@contextmanager
def joined(name: Device) -> Iterator[torch.device]:
    """This process's device. Under `torchrun` it is one of a group until the block ends."""
    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("torch finds no CUDA device. Install a CUDA build, or use --device cpu.")
    device = torch.device("cpu")
    if name != "cpu" and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


def place() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def leaders(value: float, device: torch.device) -> float:
    """The first process's value. Clocks differ, and the schedule must not."""
    if not distributed.is_initialized():
        return value
    shared = torch.tensor(value, dtype=torch.float64, device=device)
    distributed.broadcast(shared, 0)
    return float(shared)


def share_cores(device: torch.device, workers: int | None) -> int:
    """The number of workers. Geometry is all of a CPU's work beside a GPU, else about a third."""
    cores = max(1, cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    if workers is None:
        workers = cores - 1 if device.type == "cuda" else (cores + 1) // 3
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, cores - workers))
    return workers
