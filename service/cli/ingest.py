"""`anypose ingest`: bring a collection up to date with files."""

import hashlib
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import typer

from ...model.errors import InputError
from ...model.printing import printable
from ...model.shape import UNITS, Unit
from ..errors import problem_of
from .common import AsJson, complain, find_files, progress_bar
from .remote import Name, Url, connected
from .sheets import Sheet, read_sheet

if TYPE_CHECKING:
    from ..client import Client

_Body = dict[str, Any]


def ingest(
    paths: Annotated[list[Path], typer.Argument(help="Files, or folders to search at any depth.")],
    name: Name,
    url: Url = None,
    metadata: Annotated[
        Path | None, typer.Option(help="A CSV with a column `file`, and one for each field.")
    ] = None,
    prune: Annotated[
        bool, typer.Option(help="Delete the shapes of these folders whose files have gone.")
    ] = False,
    units: Annotated[Unit | None, typer.Option(help="The unit of files that state none.")] = None,
    prefix: Annotated[str, typer.Option(help="Put before each id, such as `supplier/`.")] = "",
    keep_files: Annotated[
        bool | None, typer.Option(help="Default: as the collection does, and a new one keeps them.")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the CSV, if it is not Unicode.")] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The CSV's decimal mark.")
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="A column whose numbers are text. Repeatable.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, max=64, help="Uploads at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Store files in a running service's collection, skipping those that are unchanged.

    A file's id is its path within the folder that was given, or else its name.
    """
    tally: Counter[str] = Counter()
    with connected(url) as client:
        if prune and not all(path.is_dir() for path in paths):
            raise InputError("--prune looks for what has left a folder, so give only folders.")
        files = _identify(paths, prefix)
        sheet = Sheet({}, [])
        if metadata:
            files = {i: f for i, f in files.items() if f.path.resolve() != metadata.resolve()}
            located = {id: file.path for id, file in files.items()}
            sheet = read_sheet(metadata, located, encoding, decimal, text or ())
        for doubt in sheet.doubts:
            complain(f"{metadata}: {doubt}.")
        run = _Run.begin(client, name, sheet, units, keep_files)
        with progress_bar("Storing") as show:
            for done, (file, outcome, body) in enumerate(run.store(files, parallel), 1):
                tally[outcome] += 1
                if outcome == "failed":
                    complain(f"{file.path}: {body['error']['detail']}")
                if as_json:
                    names = {"file": str(file.path), "upload": body.get("file"), "outcome": outcome}
                    print(json.dumps(body | names))
                show(done, len(files))
        for id in run.gone(paths, prefix, files) if prune else ():
            client.delete(name, id)
            tally["pruned"] += 1
            print(f"Pruned {printable(id)}", file=sys.stderr)
    outcomes = ["stored", "unchanged", "updated", "failed", *["pruned"] * prune]
    counts = ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in outcomes)
    print(f"{name}: {counts}.", file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(bool(tally["failed"]))


class _File(NamedTuple):
    path: Path
    folder: str  # the mark of the folder that it was found in, if any


def _mark(folder: Path, prefix: str) -> str:
    """Tells one folder's shapes from all others', without giving its path away."""
    return hashlib.sha256(os.fsencode(f"{folder.resolve()}\0{prefix}")).hexdigest()[:16]


def _identify(paths: list[Path], prefix: str) -> dict[str, _File]:
    files: dict[str, _File] = {}
    for given in paths:
        folder = _mark(given, prefix) if given.is_dir() else ""
        for path in find_files([given]):
            id = prefix + (path.relative_to(given).as_posix() if folder else path.name)
            if (
                other := files.setdefault(id, _File(path, folder)).path
            ).resolve() != path.resolve():
                raise InputError(
                    f"{other} and {path} would both have the id {id!r}. Give a folder that holds "
                    "both, or ingest each with its own --prefix."
                )
    return files


@dataclass(frozen=True)
class _Run:
    client: "Client"
    name: str
    sheet: Sheet
    units: Unit | None
    keep_files: bool
    stored: dict[str, _Body]

    @classmethod
    def begin(
        cls, client: "Client", name: str, sheet: Sheet, units: Unit | None, keep_files: bool | None
    ) -> "_Run":
        found = [c for c in client.collections()["collections"] if c["name"] == name]
        card = (
            found[0]
            if found
            else client.create_collection(name, units=units, keep_files=keep_files)
        )
        keep = card["keep_files"] if keep_files is None else keep_files
        stored = {record["id"]: record for record in client.shapes(name)}
        return cls(client, name, sheet, units, keep, stored)

    def store(self, files: dict[str, _File], parallel: int) -> Iterator[tuple[_File, str, _Body]]:
        pool = ThreadPoolExecutor(parallel)
        try:
            yield from pool.map(self._attempt, files, files.values())
        finally:
            pool.shutdown(cancel_futures=True)

    def gone(self, folders: list[Path], prefix: str, files: dict[str, _File]) -> Iterator[str]:
        """The ids that came from these folders, and whose files are known not to be there."""
        marks = {_mark(folder, prefix): folder for folder in folders}
        for id, record in self.stored.items():
            if id not in files and (folder := marks.get(_origin(record)[0])):
                try:
                    (folder / id.removeprefix(prefix)).lstat()
                except (FileNotFoundError, NotADirectoryError):
                    yield id
                except OSError as error:
                    complain(
                        f"{id} is kept, since its file cannot be looked for: {error.strerror}."
                    )

    def _attempt(self, id: str, file: _File) -> tuple[_File, str, _Body]:
        """Only what would fail every file is raised."""
        from ..client import ServiceError

        try:
            return file, *self._update(id, file)
        except ServiceError as error:
            if not isinstance(error, InputError) and error.status not in (408, 500):
                raise
            failure = error.problem
        except OSError as error:
            failure = problem_of(InputError(f"The file cannot be opened: {error.strerror}."))
        except InputError as error:
            failure = problem_of(error)
        return file, "failed", {"id": id, "error": failure}

    def _update(self, id: str, file: _File) -> tuple[str, _Body]:
        record = self.stored.get(id)
        metadata = self.sheet.over(id, record["metadata"] if record else {})
        last_folder, last_units = _origin(record) if record else ("", "")
        units = self.units or last_units
        origin = f"{file.folder or last_folder}:{units}"
        if record:
            with file.path.open("rb") as data:
                same = hashlib.file_digest(data, "sha256").hexdigest() == record["file"]["sha256"]
            if (
                same
                and origin == record["file"]["origin"]
                and record["file"]["kept"] >= self.keep_files
            ):
                if metadata == record["metadata"]:
                    return "unchanged", record
                return "updated", self.client.set_metadata(self.name, id, metadata)
            if not same and file.folder and file.folder != last_folder:
                complain(f"{file.path} replaces a shape of that id which came from elsewhere.")
        options = {"units": units or None, "keep_file": self.keep_files, "origin": origin}
        return "stored", self.client.put(self.name, id, file.path, metadata, **options)


def _origin(record: _Body) -> tuple[str, str]:
    """The folder's mark and the --units with which it was ingested, if it was."""
    folder, _, units = (record["file"]["origin"] or "").partition(":")
    return folder, units if units in UNITS else ""
