"""The HDF5 releases of ModelNet40, ShapeNetPart and ScanObjectNN, and sets laid out like them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import h5py
import numpy as np

from ....model.errors import AnyposeError
from ....model.geometry.kernel import Floats
from . import benchmarks
from .cache import cached
from .dataset import Dataset, Example, Split


def load(folder: Path, split: Split) -> Dataset | None:
    try:
        if (folder / f"{split}_files.txt").is_file():
            return _listed(folder, split)
        if (folder / f"{split}_hdf5_file_list.txt").is_file():
            return _shapenet_part(folder, split)
        return _scan_object(folder, split)
    except (OSError, KeyError, ValueError) as error:
        raise AnyposeError(f"The HDF5 data set in {folder} cannot be read: {error}") from error


def _listed(folder: Path, split: Split) -> Dataset:
    classes, named = _lines(folder / "shape_names.txt"), folder / "part_names.txt"
    parts = _lines(named) if named.exists() else ()
    return _dataset(folder, _files(folder / f"{split}_files.txt"), classes, parts)


def _shapenet_part(folder: Path, split: Split) -> Dataset:
    """Table 3's methods train on the train and val splits together."""
    lists = [f"{name}_hdf5_file_list.txt" for name in benchmarks.SHAPENET_SPLITS[split]]
    files = [file for name in lists if (folder / name).exists() for file in _files(folder / name)]
    return _dataset(folder, files, tuple(benchmarks.SHAPENET_PARTS), benchmarks.PART_NAMES)


def _scan_object(folder: Path, split: Split) -> Dataset | None:
    name = f"{'training' if split == 'train' else 'test'}_objectdataset.h5"
    for path in (folder / name, folder / "main_split" / name):
        if path.is_file():
            data = _dataset(folder, [path], benchmarks.SCAN_OBJECT_CLASSES, ())
            return replace(data, name="ScanObjectNN")
    return None


def _lines(path: Path) -> tuple[str, ...]:
    return tuple(line.strip() for line in path.read_text("utf-8-sig").strip().splitlines())


def _files(listing: Path) -> list[Path]:
    """The lists give each file's path from wherever their author ran: only the name holds."""
    return [listing.with_name(PurePosixPath(line).name) for line in _lines(listing)]


def _dataset(
    folder: Path, files: Sequence[Path], classes: tuple[str, ...], parts: tuple[str, ...]
) -> Dataset:
    owned: dict[str, dict[int, str]] = {name: {} for name in classes}
    for code, name in enumerate(parts):
        category, _, part = name.partition("/")
        owned[category][code] = part
    examples = []
    for path in files:
        with h5py.File(path) as file:
            labels, count = file["label"][:].ravel(), len(file["data"])
        if len(labels) != count or not 0 <= labels.min() <= labels.max() < len(classes):
            raise AnyposeError(f"Each shape in {path} needs one label, a line of shape_names.txt.")
        table = cached([path], f"hdf5 {bool(parts)}", partial(_unpack, path, bool(parts)))
        for row, label in enumerate(labels):
            read, category = partial(_row, table, row), classes[label]
            examples.append(Example(f"{path.name} {row}", category, read, owned[category]))
    return Dataset(folder.resolve().name, classes, examples, 1, parts)


def _unpack(path: Path, with_parts: bool, out: BinaryIO) -> None:
    """To a file that can be mapped, as rows of a compressed one are slow to pick."""
    with h5py.File(path) as file:
        count, points, _ = file["data"].shape
        header = {"descr": "<f4", "fortran_order": False, "shape": (count, points, 3 + with_parts)}
        np.lib.format.write_array_header_1_0(out, header)
        for rows in (slice(start, start + 512) for start in range(0, count, 512)):
            codes = [file["pid"][rows][..., None]] if with_parts else []
            block = np.concatenate([file["data"][rows, :, :3], *codes], axis=2)
            out.write(block.astype("<f4").tobytes())


@lru_cache(maxsize=256)
def _mapped(path: Path) -> Floats:
    return np.asarray(np.load(path, mmap_mode="r"))


def _row(path: Path, row: int) -> Floats:
    return _mapped(path)[row]
