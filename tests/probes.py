"""Tasks that try the engine itself. Workers import them from here."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from anypose.service.engine.task import Task


@dataclass(frozen=True)
class Call(Task):
    function: object
    arguments: tuple = ()

    def run(self, workspace):
        return self.function(*self.arguments)


PID = Call(os.getpid)


def wait_at(gate: Path):
    """Say which process waits, and wait until the file is there."""
    gate.with_suffix(f".{os.getpid()}").touch()
    while not gate.exists():
        time.sleep(0.01)
    return os.getpid()


def waiting_at(gate):
    return [int(path.suffix[1:]) for path in gate.parent.glob(f"{gate.name}.*")]
