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
from ...model.sources import ReadOptions
from ..errors import ConflictError, problem_of
from .common import AsJson, complain, find_files, progress_bar, takes_shapes
from .remote import Name, Url, connected
from .sheets import Sheet, read_sheet

if TYPE_CHECKING:
    from ..client import Client

_Body = dict[str, Any]


@takes_shapes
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
    replace: Annotated[
        bool, typer.Option(help="Replace shapes of the same ids that came from elsewhere.")
    ] = False,
    moved_from: Annotated[
        Path | None, typer.Option(help="Where the folder was when it was last ingested.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="For a new collection: one that the service has loaded.")
    ] = None,
    again: Annotated[bool, typer.Option(help="Store the unchanged files too.")] = False,
    components: Annotated[bool, typer.Option(help="Index assemblies' components.")] = True,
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
    number: Annotated[
        list[str] | None, typer.Option(help="A column of numbers, however typed. Repeatable.")
    ] = None,
    parallel: Annotated[int, typer.Option(min=1, max=64, help="Uploads at once.")] = 4,
    as_json: AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Store files in a running service's collection, skipping those that are unchanged.

    A file's id is its path within the folder that was given, or else its name.
    """
    tally: Counter[str] = Counter()
    with connected(url) as client:
        if prune and not all(path.is_dir() for path in paths):
            raise InputError("--prune looks for what has left a folder, so give only folders.")
        if moved_from and len(paths) > 1:
            raise InputError("--moved-from is about one folder, so give only that one.")
        files = _identify(paths, prefix)
        sheet = Sheet({}, [])
        if metadata:
            files = {i: f for i, f in files.items() if f.path.resolve() != metadata.resolve()}
            located = {id: file.path for id, file in files.items()}
            sheet = read_sheet(metadata, located, encoding, decimal, text or (), number or ())
        for doubt in sheet.doubts:
            complain(f"{metadata}: {doubt}.")
        card = _collection(client, name, model, reading.units, keep_files)
        run = _Run(
            client,
            card,
            {record["id"]: record for record in client.shapes(name)},
            sheet,
            reading,
            keep_files=card["keep_files"] if keep_files is None else keep_files,
            components=components,
            replace=replace,
            again=again,
            former=_mark(moved_from, prefix) if moved_from else None,
        )
        with progress_bar("Storing") as show:
            for done, (file, outcome, body) in enumerate(run.store(files, parallel), 1):
                tally[outcome] += 1
                if outcome == "failed":
                    complain(f"{file.path}: {body['error']['detail']}")
                elif outcome == "stored" and "warning" in body:
                    complain(f"{file.path}: {body['warning']}")
                if as_json:
                    names = {"file": str(file.path), "upload": body.get("file"), "outcome": outcome}
                    print(json.dumps(body | names))
                show(done, len(files))
        for id in run.gone(paths, prefix, files) if prune else ():
            if run.delete(id):
                tally["pruned"] += 1
                print(f"Pruned {printable(id)}", file=sys.stderr)
        if elsewhere := run.from_elsewhere(files):
            complain(
                f"{elsewhere:,} of these ids came from elsewhere, and stay that place's. If the "
                "folder has moved, give --moved-from."
            )
    outcomes = ["stored", "unchanged", "updated", "failed", *["pruned"] * prune]
    counts = ", ".join(f"{tally[outcome]:,} {outcome}" for outcome in outcomes)
    print(f"{name}: {counts}.", file=sys.stderr if as_json else sys.stdout)
    raise typer.Exit(bool(tally["failed"]))


class _File(NamedTuple):
    path: Path
    folder: str  # the mark of the folder that was given, or else of its own
    alone: bool  # it was given by name


class _Origin(NamedTuple):
    """What `ingest` notes as `file.origin`."""

    folder: str = ""
    units: str = ""  # the --units that it was given
    alone: bool = False  # so that --prune leaves it

    @classmethod
    def of(cls, record: _Body) -> _Origin:
        folder, units, alone, *_ = f"{record['file']['origin'] or ''}::".split(":")
        return cls(folder, units if units in UNITS else "", alone == "alone")

    def __str__(self) -> str:
        return f"{self.folder}:{self.units}" + ":alone" * self.alone


def _mark(folder: Path, prefix: str) -> str:
    """Tells one folder's shapes from all others', without giving its path away."""
    return hashlib.sha256(os.fsencode(f"{folder.resolve()}\0{prefix}")).hexdigest()[:16]


def _identify(paths: list[Path], prefix: str) -> dict[str, _File]:
    files: dict[str, _File] = {}
    for given in paths:
        alone = not given.is_dir()
        folder = _mark(given.parent if alone else given, prefix)
        for path in find_files([given]):
            id = prefix + (path.name if alone else path.relative_to(given).as_posix())
            other = files.setdefault(id, _File(path, folder, alone)).path
            if other.resolve() != path.resolve():
                raise InputError(
                    f"{other} and {path} would both have the id {id!r}. Give a folder that holds "
                    "both, or ingest each with its own --prefix."
                )
    return files


def _collection(
    client: Client, name: str, model: str | None, units: Unit | None, keep_files: bool | None
) -> _Body:
    """One that is there must have the model. The other options are then for these files alone."""
    if any(card["name"] == name for card in client.collections()["collections"]):
        units = keep_files = None
    return client.create_collection(name, model=model, units=units, keep_files=keep_files)


@dataclass(frozen=True)
class _Run:
    """Each write holds only if the collection and the shape are still as they were listed."""

    client: Client
    collection: _Body
    stored: dict[str, _Body]
    sheet: Sheet
    reading: ReadOptions
    keep_files: bool
    components: bool
    replace: bool
    again: bool
    former: str | None  # the folder's mark before it moved

    def store(self, files: dict[str, _File], parallel: int) -> Iterator[tuple[_File, str, _Body]]:
        pool = ThreadPoolExecutor(parallel)
        try:
            yield from pool.map(self._attempt, files, files.values())
        finally:
            pool.shutdown(cancel_futures=True)

    def gone(self, folders: list[Path], prefix: str, files: dict[str, _File]) -> Iterator[str]:
        """The ids that came from these folders, and whose files are known not to be there."""
        marks = {_mark(folder, prefix): folder for folder in folders}
        marks |= {self.former: folders[0]} if self.former else {}
        for id, record in self.stored.items():
            origin = _Origin.of(record)
            if id not in files and not origin.alone and (folder := marks.get(origin.folder)):
                try:
                    (folder / id.removeprefix(prefix)).lstat()
                except FileNotFoundError, NotADirectoryError:
                    yield id
                except OSError as error:
                    complain(
                        f"{id} is kept, since its file cannot be looked for: {error.strerror}."
                    )

    def delete(self, id: str) -> bool:
        from ..client import ServiceError

        try:
            return bool(self.client.delete(self.collection["name"], id, **self._guards(id)))
        except ServiceError as error:
            if error.status != 412:
                raise
        complain(f"{id} is not pruned, since it has just been changed by someone else.")
        return False

    def from_elsewhere(self, files: dict[str, _File]) -> int:
        known = files.keys() & self.stored.keys()
        return sum(_Origin.of(self.stored[id]).folder != files[id].folder for id in known)

    def _attempt(self, id: str, file: _File) -> tuple[_File, str, _Body]:
        """Only what would fail every file is raised."""
        from ..client import ServiceError

        try:
            outcome, self.stored[id] = self._update(id, file)
            return file, outcome, self.stored[id]
        except ServiceError as error:
            if not isinstance(error, InputError) and error.status not in (408, 412, 500):
                raise
            failure = error.problem
            if error.status == 412:
                failure["detail"] = (
                    f"The stored {id!r} is damaged, or has just been written by someone else. Run "
                    "the command again; --replace replaces a damaged one."
                )
        except OSError as error:
            failure = problem_of(InputError(f"The file cannot be opened: {error.strerror}."))
        except (InputError, ConflictError) as error:
            failure = problem_of(error)
        return file, "failed", {"id": id, "error": failure}

    def _update(self, id: str, file: _File) -> tuple[str, _Body]:
        if not (record := self.stored.get(id)):
            return self._put(id, file, None, _Origin())
        with file.path.open("rb") as data:
            same = hashlib.file_digest(data, "sha256").hexdigest() == record["file"]["sha256"]
        last = _Origin.of(record)
        # Release 0.2 noted no folder for a file that was given by name.
        unclaimed = same and (record["file"]["origin"] or "").startswith(":")
        ours = last.folder in (file.folder, self.former) or unclaimed or (same and self.replace)
        current = same and not self._reads_otherwise(record, last)
        if not (ours or current):
            if self.replace:
                return self._put(id, file, None, _Origin())
            raise ConflictError(
                f"Another shape, which came from elsewhere, is stored as {id!r}. Give this one a "
                "--prefix, or add --replace. If the folder has moved, give --moved-from."
            )
        if ours and (
            not current
            or self.again
            or (last.folder, last.alone) != (file.folder, last.alone and file.alone)
            or record["file"]["kept"] < self.keep_files
        ):
            return self._put(id, file, record, last)
        if (metadata := self.sheet.over(id, record["metadata"])) == record["metadata"]:
            return "unchanged", record
        name = self.collection["name"]
        return "updated", self.client.set_metadata(name, id, metadata, **self._guards(id))

    def _reads_otherwise(self, record: _Body, last: _Origin) -> bool:
        then = {"format": record["shape"]["format"], "units": last.units}
        then = ReadOptions.of(**then, **record.get("read_options", {}))._asdict()
        return any(v not in (None, then[name]) for name, v in self.reading._asdict().items())

    def _put(self, id: str, file: _File, earlier: _Body | None, last: _Origin) -> tuple[str, _Body]:
        """An earlier version of the file hands on its metadata, and how it was read."""
        metadata = self.sheet.over(id, earlier["metadata"] if earlier else {})
        options = {"units": last.units or None} | (earlier or {}).get("read_options", {})
        options |= {name: v for name, v in self.reading._asdict().items() if v is not None}
        alone = file.alone and (last.alone or not last.folder)
        options["origin"] = str(_Origin(file.folder, options["units"] or "", alone))
        options |= {"keep_file": self.keep_files, "components": self.components} | self._guards(id)
        return "stored", self.client.put(
            self.collection["name"], id, file.path, metadata, **options
        )

    def _guards(self, id: str) -> _Body:
        guards = {"if_serial": self.collection["serial"]}
        if record := self.stored.get(id):
            return guards | {"if_match": record["etag"]}
        return guards if self.replace else guards | {"if_none_match": "*"}
