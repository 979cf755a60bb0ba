"""The benchmarks made from ShapeNet: ShapeNetPart's two text layouts, and SHREC17."""

import csv
import json
from dataclasses import replace
from pathlib import Path

from ....model.errors import AnyposeError
from .benchmarks import PART_NAMES, SHAPENET_PARTS, SHAPENET_SPLITS
from .dataset import Dataset, Split
from .files import Entry, sample_files


def load_parts(folder: Path, split: Split) -> Dataset | None:
    """Of the listed shapes, those that are there. Without the lists, all of them."""
    listing = folder / "synsetoffset2category.txt"
    if not listing.is_file():
        return None
    words = listing.read_text("utf-8-sig").lower().split()
    categories = dict(zip(words[1::2], words[::2], strict=True))
    lists = [f"train_test_split/shuffled_{name}_file_list.json" for name in SHAPENET_SPLITS[split]]
    wanted = {
        line.partition("/")[2]
        for name in lists
        if (folder / name).exists()
        for line in json.loads((folder / name).read_bytes())
    }
    entries = []
    for synset, category in categories.items():
        for path in sorted(
            [*folder.glob(f"{synset}/*.txt"), *folder.glob(f"{synset}/points/*.pts")]
        ):
            beside = folder / synset / "points_label" / f"{path.stem}.seg"
            name = f"{synset}/{path.stem}"
            if name in wanted or not wanted:
                entries.append(Entry(path, name, category, beside if beside.exists() else path))
    if not entries:
        return None
    examples, skipped = sample_files(entries)
    # A .seg file counts its category's parts from 1. The `_normal` layout counts all 50 from 0.
    apart = entries[0].labels != entries[0].path
    for row, example in enumerate(examples):
        own = SHAPENET_PARTS.get(example.category, "").split()
        names = ["", *own] if apart else [name.partition("/")[2] for name in PART_NAMES]
        parts = {code: names[int(n)] for code, n in example.parts.items() if int(n) < len(names)}
        examples[row] = replace(example, parts=parts)
    return Dataset("ShapeNetPart", tuple(SHAPENET_PARTS), examples, 1, PART_NAMES, skipped)


def load_retrieval(folder: Path, split: Split) -> Dataset | None:
    """SHREC17: a CSV file and a folder of ID.obj for each split. A class is a synset."""
    if not (folder / f"{split}.csv").is_file() or not (meshes := _meshes(folder, split)):
        return None
    examples, skipped = sample_files(_listed(folder / f"{split}.csv", meshes))
    held_out = (
        _meshes(folder, "val") if split == "train" and (folder / "val.csv").exists() else None
    )
    validation, more = sample_files(_listed(folder / "val.csv", held_out) if held_out else [])
    classes = tuple(sorted({each.category for each in examples}))
    return Dataset("SHREC17", classes, examples, 1, (), skipped + more, validation)


def _meshes(folder: Path, split: str) -> Path | None:
    found = (folder / f"{split}{suffix}" for suffix in ("", "_perturbed", "_normal"))
    return next((path for path in found if any(path.glob("*.obj"))), None)


def _listed(listing: Path, meshes: Path) -> list[Entry]:
    with listing.open(encoding="utf-8-sig", newline="") as file:
        try:
            rows = [(row["id"], row["synsetId"]) for row in csv.DictReader(file)]
        except KeyError as error:
            raise AnyposeError(f"{listing} lacks SHREC17's column {error}.") from error
    return [Entry(meshes / f"{name}.obj", name, synset) for name, synset in rows]
