"""A folder of parts, read once and searched for duplicates."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ...model.errors import InputError
from ...model.matching import Surface
from ...model.matching.duplicates.descriptors import METHOD
from ...model.matching.duplicates.grouping import Group, Key, find_duplicates
from ...model.shape import Shape, Unit
from ..engine.engine import Engine
from ..metrics import Timings
from .common import complain, find_files, work_through
from .duplicates_cache import LibraryCache


class Library:
    """Shapes are named by their paths within the folder. A bad file is reported and left out."""

    def __init__(self, engine: Engine, folder: Path, units: Unit | None) -> None:
        self._engine, self._units = engine, units
        self._files = {path.relative_to(folder).as_posix(): path for path in find_files([folder])}
        self._cache = LibraryCache(folder)
        self.keys: dict[str, Key] = {}
        self.failed = False

    def duplicates(self, tolerance: float | None, allow_scale: bool) -> list[Group]:
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        ) as bars:
            reading = bars.add_task("Reading", total=len(self._files))
            for _ in self._read_all():
                bars.advance(reading)
            comparing = bars.add_task("Comparing", total=len(self.keys))
            return find_duplicates(
                self.keys,
                self.fetch,
                tolerance,
                self._units,
                allow_scale,
                self._cache,
                lambda done, _: bars.update(comparing, completed=done),
            )

    def fetch(self, name: str) -> Surface | None:
        """From the cache, or from the file where a stored sample would lose detail."""
        if sample := self._cache.sample(name):
            with suppress(InputError):
                return Surface.from_bytes(sample)
        engine = self._engine
        [(path, result)] = work_through(
            engine,
            [self._files[name]],
            lambda upload: engine.read(upload, Surface.of, Timings()),
            units=self._units,
        )
        if isinstance(result, InputError):
            self._report(path, result)
            return None
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cache.close()

    def _read_all(self) -> Iterator[None]:
        """Find each file's key, yielding after each."""
        stamps = {name: self._stamp(path) for name, path in self._files.items()}
        known = self._cache.keep_only(stamps)
        for name, key in known.items():
            self.keys[name] = Key.from_bytes(key)
            yield
        engine, names = self._engine, [name for name in self._files if name not in known]
        results = work_through(
            engine,
            [self._files[name] for name in names],
            lambda upload: engine.read(upload, _key_and_sample, Timings()),
            units=self._units,
        )
        for name, (path, result) in zip(names, results, strict=True):
            if isinstance(result, InputError):
                self._report(path, result)
            else:
                self.keys[name], sample = result
                self._cache.put_file(name, stamps[name], self.keys[name].to_bytes(), sample)
            yield

    def _stamp(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:  # reading it will say why
            return ""
        return f"{METHOD} {self._units} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"

    def _report(self, path: Path, error: InputError) -> None:
        self.failed = True
        complain(f"{path}: {error}")


def _key_and_sample(shape: Shape) -> tuple[Key, bytes | None]:
    surface = Surface.of(shape)
    return Key.of(surface), surface.to_bytes() if surface.stores_whole else None
