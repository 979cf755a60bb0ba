"""Labelled shapes on disk: the ModelNet40 HDF5 release, and its raw CLASS/SPLIT/*.off folders."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from rich.progress import track

from ..model.errors import AnyposeError, InputError
from .console import console

Split = Literal["train", "test"]

_SURFACE_POINTS = 2048  # as in the HDF5 release


@dataclass(frozen=True)
class Dataset:
    name: str
    classes: tuple[str, ...]
    clouds: Sequence[NDArray[np.floating]]  # each (n, 3)
    labels: NDArray[np.int64]
    up: int  # the upright axis

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: NDArray[np.intp]) -> Self:
        return replace(self, clouds=[self.clouds[row] for row in rows], labels=self.labels[rows])

    def hold_out(self, share: float) -> tuple[Self, Self]:
        """Training and validation parts, class by class.

        No seed plays a part, and a smaller share is within a larger, so a run that continues from
        another's weights validates on shapes that neither trained on.
        """
        sizes = np.bincount(self.labels)[self.labels]
        held = self._ranks() < np.minimum(np.ceil(share * sizes), sizes - 1)
        if not held.any():
            raise AnyposeError(f"{self.name} is too small: validation needs two shapes of a class.")
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))

    def at_most(self, per_class: int) -> Self:
        return self.take(np.flatnonzero(self._ranks() < per_class))

    def _ranks(self) -> NDArray[np.int64]:
        """Each shape's place in a fixed shuffle of its class."""
        ranks = np.empty(len(self), np.int64)
        for label, name in enumerate(self.classes):
            rows = np.flatnonzero(self.labels == label)
            rows = np.random.default_rng(zlib.crc32(name.encode())).permutation(rows)
            ranks[rows] = np.arange(len(rows))
        return ranks


def load(folder: Path, split: Split) -> Dataset:
    if (folder / f"{split}_files.txt").is_file():
        return _load_hdf5(folder, split)
    if paths := sorted(folder.glob(f"*/{split}/[!.]*.off")):
        return _load_meshes(folder, paths)
    raise AnyposeError(
        f"{folder} has no {split} split. It needs {split}_files.txt and the HDF5 files listed "
        f"there, or meshes as CLASS/{split}/*.off."
    )


def _load_hdf5(folder: Path, split: Split) -> Dataset:
    clouds, labels = [], []
    try:
        classes = tuple((folder / "shape_names.txt").read_text("utf-8-sig").strip().splitlines())
        # The lists give each file's path from wherever their author ran: only the name holds.
        for listed in (folder / f"{split}_files.txt").read_text("utf-8-sig").split():
            with h5py.File(folder / PurePosixPath(listed).name) as file:
                clouds += list(file["data"][:, :, :3])
                labels += list(file["label"][:].ravel())
    except (OSError, KeyError) as error:
        raise AnyposeError(f"The HDF5 data set in {folder} cannot be read: {error}") from error
    if len(labels) != len(clouds) or not 0 <= min(labels, default=-1) <= max(labels) < len(classes):
        raise AnyposeError(f"Each shape in {folder} needs one label, a line of shape_names.txt.")
    return Dataset(folder.resolve().name, classes, clouds, np.array(labels, np.int64), up=1)


def _load_meshes(folder: Path, paths: list[Path]) -> Dataset:
    from ..model.formats import read
    from ..model.geometry.summary import measure

    classes = tuple(sorted({path.parts[-3] for path in folder.glob("*/*/[!.]*.off")}))
    clouds = []
    for path in track(paths, "Sampling meshes", console=console, transient=True):
        try:
            _, (points,) = measure(read(path.read_bytes(), name=path.name), _SURFACE_POINTS)
        except InputError as error:
            raise AnyposeError(f"{path}: {error}") from error
        clouds.append(points)
    labels = np.array([classes.index(path.parts[-3]) for path in paths])
    return Dataset(folder.resolve().name, classes, clouds, labels, up=2)
