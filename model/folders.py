"""Finding files in a user's folders."""

from pathlib import Path

from .formats import FORMATS
from .formats.signature import is_depth_image

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"}


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Files at any depth, in order, but for hidden ones and those that file managers leave."""
    if (real := folder.resolve()) in above:  # a link that leads back up
        return []
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _LITTER:
            continue
        if path.is_dir():
            found += files_in(path, above | {real})
        elif path.is_file():
            found.append(path)
    return found


def is_shape(path: Path) -> bool:
    suffix = path.suffix[1:].lower()
    if suffix == "png":  # most are textures and previews
        with path.open("rb") as file:
            return is_depth_image(file.read(32))
    return suffix in FORMATS
