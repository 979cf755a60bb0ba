"""A folder of parts, as the search for duplicates sees it."""

from pathlib import Path

from ...model.errors import InputError
from ...model.limits import Limits
from ...model.matching.duplicates.descriptors import METHOD
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..engine.upload import Input, Stored
from .common import complain, find_files
from .duplicates_cache import DuplicatesCache
from .files import upload_of


class PartFolder:
    """Shapes are named by their paths within the folder. A bad file is reported and left out."""

    def __init__(self, folder: Path, units: Unit | None, limits: Limits) -> None:
        self._options, self._limits = ReadOptions(units=units), limits
        self._files = {path.relative_to(folder).as_posix(): path for path in find_files([folder])}
        self._stamps = {name: self._stamp(path) for name, path in self._files.items()}
        self.names, self.outcomes = [*self._files], DuplicatesCache(folder)
        self.known_key = self.outcomes.keep_only(self._stamps).get
        self.any_failed = False

    def input(self, name: str) -> Input | InputError:
        """From the cache, or from the file where a sample would lose detail."""
        if sample := self.outcomes.sample(name):
            return Stored(sample)
        return upload_of(self._files[name], self._options, self._limits)

    def remember(self, name: str, key: bytes, sample: bytes | None) -> None:
        self.outcomes.put_file(name, self._stamps[name], key, sample)

    def failed(self, name: str, error: InputError) -> None:
        self.any_failed = True
        complain(f"{self._files[name]}: {error}")

    def close(self) -> None:
        self.outcomes.close()

    def _stamp(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:  # reading it will say why
            return ""
        times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
        return f"{METHOD} {self._options.units} {status.st_size} {times}"
