"""Data sets on disk, in whichever layout they have."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ....model.errors import AnyposeError
from ...console import say
from ...presets import Task
from . import folders, hdf5, shapenet
from .dataset import UNLABELLED, Dataset, Example, Split, folded, merge

_LISTED = 20  # of the skipped files; the report has them all


def load(folder: Path, split: Split, task: Task = "classify") -> Dataset:
    """Parts are read only to segment, and classes are not read to embed."""
    if not folder.is_dir():
        raise AnyposeError(f"{folder} is not a folder.")
    data = (
        hdf5.load(folder, split)
        or shapenet.load_parts(folder, split)
        or shapenet.load_retrieval(folder, split)
        or folders.load(folder, split, task)
    )
    if not data:
        raise AnyposeError(
            f"{folder} has no {split} split. It needs a folder of shape files for each class, or "
            "the layout of one of the benchmarks."
        )
    for line in data.skipped[:_LISTED]:
        say(f"Skipped {line}")
    if len(data.skipped) > _LISTED:
        say(f"Skipped {len(data.skipped) - _LISTED:,} more.")
    if task == "segment" and not data.parts:
        raise AnyposeError(f"{folder} has no part labels.")
    if task == "embed":
        data = data.renamed(dict.fromkeys(data.classes, UNLABELLED))
    return _spelt_alike(data) if task == "segment" else replace(data, parts=())


def load_all(paths: Sequence[Path], split: Split, task: Task = "classify") -> Dataset:
    data = _spelt_alike(merge([load(path, split, task) for path in paths]))
    for spellings in _spellings(data.classes):
        say(f"{' and '.join(map(repr, spellings))} are taken as different classes.")
    return data


def _spelt_alike(data: Dataset) -> Dataset:
    """Within a category, names of parts that differ only in case or spaces become one."""
    kept: dict[str, str] = {}
    for category in data.classes if data.parts else ():
        own = [part.partition("/")[2] for part in data.parts if part.startswith(f"{category}/")]
        for *others, name in _spellings(own):
            say(f"In {category}, {' and '.join(map(repr, others))} is taken as {name!r}.")
            kept |= {f"{category}/{other}": name for other in others}

    def respelt(example: Example) -> Example:
        parts = {k: kept.get(f"{example.category}/{v}", v) for k, v in example.parts.items()}
        return replace(example, parts=parts)

    parts = tuple(name for name in data.parts if name not in kept)
    return replace(data.mapped(respelt), parts=parts) if kept else data


def _spellings(names: Iterable[str]) -> list[list[str]]:
    """Groups of names that read alike. In each, one in small letters comes last."""
    groups = defaultdict(list)
    for name in sorted(names):
        groups[folded(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]
