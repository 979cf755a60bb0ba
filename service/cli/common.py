"""What the commands share: errors, settings, walking folders and working through files."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from pydantic import ValidationError

from ...model.errors import AnyposeError, InputError
from ...model.printing import printable
from ..settings import Settings

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..engine.upload import Upload

_Result = TypeVar("_Result")

AsJson = Annotated[bool, typer.Option("--json", help="One JSON line for each file.")]


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the command with one line and exit code 2 on a fault that the user can put right."""
    try:
        yield
    except BrokenPipeError:
        raise
    except ValidationError as error:
        complain("; ".join(f"{cause['loc'][0]}: {cause['msg']}" for cause in error.errors()))
        raise typer.Exit(2) from error
    except (AnyposeError, OSError) as error:
        complain(str(error))
        raise typer.Exit(2) from error


def complain(message: str) -> None:
    print(f"anypose: {printable(message)}", file=sys.stderr)


def settings_with(**options: Any) -> Settings:
    """The environment's settings, under the options that were given."""
    return Settings(**{name: value for name, value in options.items() if value not in (None, [])})


def find_files(paths: Sequence[Path]) -> list[Path]:
    """Files as given. Of folders, at any depth, the files of a known suffix that are not hidden."""
    from ...model.folders import files_in, is_shape
    from ...model.formats import FORMATS

    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in files_in(path) if is_shape(file)]
        if not inside:
            raise InputError(f"{path} holds no files of a known format: {', '.join(FORMATS)}.")
        found += inside
    return found


def work_through(
    engine: "Engine", files: Sequence[Path], work: "Callable[[Upload], _Result]", **options: Any
) -> Iterator[tuple[Path, _Result | InputError]]:
    """Each file's result or error, in order, from all cores. `options` are those of `Upload`."""
    from ..engine.upload import Upload

    def attempt(path: Path) -> _Result | InputError:
        try:
            engine.limits.check("upload_bytes", path.stat().st_size)
            return work(Upload(path.read_bytes(), path.name, **options))
        except OSError as error:
            return InputError(f"The file cannot be opened: {error.strerror}.")
        except InputError as error:
            return error

    ahead: deque[tuple[Path, Future[_Result | InputError]]] = deque()
    for index, path in enumerate(files, 1):
        ahead.append((path, engine.submit(0, partial(attempt, path))))
        while ahead and (index == len(files) or len(ahead) > 16 * engine.settings.workers):
            first, future = ahead.popleft()
            yield first, future.result()
