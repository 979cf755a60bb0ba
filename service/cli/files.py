"""Working through a user's files with an engine of the command's own."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...model.errors import InputError
from ...model.limits import Limits
from ...model.sources import ReadOptions
from ..engine.dispatcher import Dispatcher, outcome
from ..engine.engine import Engine
from ..engine.task import Task
from ..engine.upload import Upload
from ..errors import problem_of
from .common import complain, settings_with


def upload_of(path: Path, options: ReadOptions, limits: Limits) -> Upload | InputError:
    try:
        limits.check("upload_bytes", path.stat().st_size)
        return Upload(path.read_bytes(), path.name, options)
    except OSError as error:
        return InputError(f"The file cannot be opened: {error.strerror}.")
    except InputError as error:
        return error


@contextmanager
def local_engine(**settings: Any) -> Iterator[Dispatcher]:
    with Engine(settings_with(**settings)) as engine:
        yield Dispatcher(engine)


def work_through[Result](
    dispatcher: Dispatcher,
    files: Sequence[Path],
    options: ReadOptions,
    task: Callable[[Upload], Task[Result]],
    as_json: bool,
) -> Iterator[tuple[Path, Result | None]]:
    """Each file's result, in order, from all cores. A file that fails is reported, and has None."""
    uploads = (upload_of(path, options, dispatcher.engine.limits) for path in files)
    tasks = (each if isinstance(each, InputError) else task(each) for each in uploads)
    if len(files) > 1:
        results = dispatcher.map(tasks)
    else:
        results = (outcome(dispatcher.submit(t, True) if isinstance(t, Task) else t) for t in tasks)
    for path, result in zip(files, results, strict=True):
        if isinstance(result, InputError):
            report(path, result, as_json)
        yield path, None if isinstance(result, InputError) else result


def report(path: Path, error: InputError, as_json: bool) -> None:
    complain(f"{path}: {error}")
    if as_json:
        print(json.dumps({"file": str(path), "error": problem_of(error)}))
