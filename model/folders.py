"""Finding files in a user's folders."""

from mmap import ACCESS_READ, mmap
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from .formats.names import MODULES, is_litter, suffix_of
from .formats.signature import is_depth_image
from .formats.sweeps import certain_width
from .formats.wrappers import shapes_among


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Files at any depth, in order, but for hidden ones and those that file managers leave."""
    if (real := folder.resolve()) in above:  # a link that leads back up
        return []
    found = []
    for path in sorted(folder.iterdir()):
        if is_litter(path.name):
            continue
        if path.is_dir():
            found += files_in(path, above | {real})
        elif path.is_file():
            found.append(path)
    return found


def is_shape(path: Path) -> bool:
    """By its name. Most PNG, .bin and ZIP files are something else, so those are looked into."""
    suffix = suffix_of(path.name.lower().removesuffix(".gz"))
    if path.suffix.lower() == ".gz" or suffix not in ("png", "bin", "zip"):
        return suffix in MODULES
    try:
        if suffix == "zip":
            with ZipFile(path) as archive:
                found = shapes_among(archive.namelist(), lambda _: b"")
            return len(found) == 1 and suffix_of(found[0]) != "txt"
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            return is_depth_image(data[:32]) if suffix == "png" else bool(certain_width(data))
    except OSError, BadZipFile, ValueError, NotImplementedError:
        return True  # so that reading it says what is wrong
