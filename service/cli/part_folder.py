"""A folder of parts, as the search for duplicates sees it."""

import json
from collections.abc import Callable
from pathlib import Path

from ...model.assemblies import labels
from ...model.errors import InputError, LimitError
from ...model.limits import Limits
from ...model.matching.duplicates.descriptors import METHOD
from ...model.shape import Unit
from ...model.sources import ReadOptions
from ..engine.dispatcher import Dispatcher
from ..engine.tasks.components import FindComponentKeys
from ..engine.upload import Input, Stored, Upload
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
        self._components = {name: self._known_components(name) for name in self._files}
        for name, components in self._components.items():
            for each in components or ():
                self._stamps.setdefault(each, self._stamps[name])
        self._keys = self.outcomes.keep_only(self._stamps)
        self._uncached: dict[str, bytes] = {}
        self.known_key = self._keys.get
        self.any_failed = False

    def add_components(
        self, dispatcher: Dispatcher, progress: Callable[[int, int], object]
    ) -> None:
        """Let those of each assembly take part beside it. They are kept in the cache."""
        unread = [
            name
            for name, known in self._components.items()
            if known is None
            or not all(each in self._keys and each not in self._files for each in known)
        ]
        uploads = (upload_of(self._files[name], self._options, self._limits) for name in unread)
        tasks = (
            each if isinstance(each, InputError) else FindComponentKeys(each) for each in uploads
        )
        for done, (name, found) in enumerate(zip(unread, dispatcher.map(tasks), strict=True), 1):
            self._components[name] = None
            if isinstance(found, LimitError):
                complain(f"{self._files[name]}: Its components are left out. {found}")
            elif not isinstance(found, InputError):  # which is reported when it is read whole
                self._keep_components(name, found)
            progress(done, len(unread))
        self.names += [each for known in self._components.values() for each in known or ()]

    def input(self, name: str) -> Input | InputError:
        """From the cache, or from the file where a sample would lose detail."""
        if data := self.outcomes.sample(name) or self._uncached.get(name):
            return Upload(data) if data.startswith(b"ply") else Stored(data)
        if name not in self._files:
            return InputError("It has gone from the cache. Run the command again.")
        return upload_of(self._files[name], self._options, self._limits)

    def remember(self, name: str, key: bytes, sample: bytes | None) -> None:
        self.outcomes.put_file(name, self._stamps[name], key, sample)

    def failed(self, name: str, error: InputError) -> None:
        self.any_failed = True
        complain(f"{self._files.get(name, name)}: {error}")

    def close(self) -> None:
        self.outcomes.close()

    def _known_components(self, name: str) -> list[str] | None:
        return json.loads(self.outcomes.get(self._note(name)) or "null")

    def _keep_components(self, file: str, found: list[tuple[str, bytes, bytes]]) -> None:
        names = self._components[file] = labels(file, (each[0] for each in found), self._files)
        for name, (_, key, data) in zip(names, found, strict=True):
            self._keys[name] = key
            self.outcomes.put_file(name, self._stamps[file], key, data)
            if not self.outcomes.sample(name):
                self._uncached[name] = data
        self.outcomes[self._note(file)] = json.dumps(names)

    def _note(self, name: str) -> str:
        return json.dumps(["components", name, self._stamps[name]])

    def _stamp(self, path: Path) -> str:
        try:
            status = path.stat()
        except OSError:  # reading it will say why
            return ""
        times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
        return f"{METHOD} {self._options.units} {status.st_size} {times}"
