"""A user's folder: CLASS/..., SPLIT/CLASS/... or CLASS/SPLIT/..., or just files."""

import unicodedata
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ....model.errors import AnyposeError
from ....model.folders import files_in, is_shape
from ...console import say
from ...presets import Task
from .dataset import UNLABELLED, Dataset, Example, Split, parts_of
from .files import Entry, sample_files

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PART_NAMES = "part_names.txt"


def load(folder: Path, split: Split, task: Task) -> Dataset | None:
    """A folder with no split folders is whichever split is asked for."""
    files = [
        path for path in files_in(folder) if path.name != _PART_NAMES and path.suffix != ".seg"
    ]
    places = {path: _place(path.relative_to(folder)) for path in files if is_shape(path)}
    if not any(own for own, _ in places.values()):
        if split == "test" and places:
            say(f"{folder} has no test folder, so all of its shapes are measured.")
        places = {path: (split, category) for path, (_, category) in places.items()}
    classed = task != "embed" and any(category for _, category in places.values())
    whole = _name(folder.resolve().name) if task == "segment" else UNLABELLED
    entries: dict[str, list[Entry]] = {"train": [], "validation": [], "test": []}
    skipped = []
    for path, (own, category) in places.items():
        name = _name(path.relative_to(folder).as_posix())
        if classed and not category:
            skipped.append(f"{name}: It is in no class folder.")
            continue
        beside = path.with_suffix(".seg")
        labels = (beside if beside.is_file() else path) if task == "segment" else None
        entries[own or "train"].append(Entry(path, name, category if classed else whole, labels))
    if not entries[split]:
        return None
    unknown = Counter(path.suffix.lower() for path in files if not is_shape(path))
    skipped += [f"*{suffix} ({n}): The format is not known." for suffix, n in unknown.items()]
    examples, failed = sample_files(entries[split])
    held_out, more = sample_files(entries["validation"] if split == "train" else [])
    if not examples:
        raise AnyposeError(f"No file in {folder} can be used. {failed[0]}")
    if task == "segment":
        names = _part_names(folder)
        examples, held_out = ([_named(e, names) for e in each] for each in (examples, held_out))
    classes = tuple(sorted({each.category for each in examples}))
    return Dataset(
        _name(folder.resolve().name),
        classes,
        examples,
        up=2,
        parts=parts_of(examples),
        skipped=(*skipped, *failed, *more),
        validation=[each for each in held_out if each.category in classes],
    )


def _place(path: Path) -> tuple[str, str]:
    """The split and the class that a file's folders name. Either may be missing."""
    folders = list(path.parts[:-1])
    split = next((name for name in folders[:2] if name.lower() in _SPLITS), "")
    if split:
        folders.remove(split)
    return _SPLITS.get(split.lower(), ""), _name(folders[0]) if folders else ""


def _name(text: str) -> str:
    """macOS stores accents apart from their letters, and a name's bytes need not be text."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def _part_names(folder: Path) -> dict[str, str]:
    """From lines such as `2 leg`, or `chair/2 leg` for one category."""
    path = folder / _PART_NAMES
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
    pairs = [line.strip().rsplit(maxsplit=1) for line in lines if line.strip()]
    if any(len(pair) != 2 or not pair[0].rpartition("/")[2].isdecimal() for pair in pairs):
        raise AnyposeError(f"Each line of {path} needs a number and a word, as in `2 leg`.")
    return {_name(number): name for number, name in pairs}


def _named(example: Example, names: dict[str, str]) -> Example:
    parts = {
        code: names.get(f"{example.category}/{part}") or names.get(part, part)
        for code, part in example.parts.items()
    }
    return replace(example, parts=parts)
