"""Data sets on disk, in whichever layout they have."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ....model.errors import AnyposeError
from ....model.printing import printable
from ...console import console
from ...presets import Task
from . import folders, hdf5, shapenet
from .dataset import UNLABELLED, Dataset, Split, merge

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
        console.print(f"Skipped {printable(line)}")
    if len(data.skipped) > _LISTED:
        console.print(f"Skipped {len(data.skipped) - _LISTED:,} more.")
    if task == "segment" and not data.parts:
        raise AnyposeError(f"{folder} has no part labels.")
    if task == "embed":
        data = data.renamed(dict.fromkeys(data.classes, UNLABELLED))
    return data if task == "segment" else replace(data, parts=())


def load_all(paths: Sequence[Path], split: Split, task: Task = "classify") -> Dataset:
    return merge([load(path, split, task) for path in paths])
