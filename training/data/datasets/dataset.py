"""Shapes to train or measure on. Their points stay on disk until they are wanted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from ....model.geometry.kernel import Floats
from ....model.shape import Unit

Split = Literal["train", "test"]
Labels = NDArray[np.int64]

UNLABELLED = "shape"  # the one class of a folder without class folders


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    category: str
    read: Callable[[], Floats]  # (n, 3) points, with each one's part code as a fourth column
    parts: Mapping[int, str] = field(default_factory=dict)  # names, by code
    unit: Unit | None = None
    outline: Floats | None = None  # nearly equal for copies of one shape


@dataclass(frozen=True)
class Dataset:
    name: str
    classes: tuple[str, ...]  # an example of another category has the label -1
    examples: Sequence[Example]
    up: int  # the upright axis
    parts: tuple[str, ...] = ()  # "category/part"
    skipped: tuple[str, ...] = ()  # files that could not be used, each with its reason
    validation: Sequence[Example] = ()  # where the data set has a split of its own for that

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def labels(self) -> Labels:
        places = {name: label for label, name in enumerate(self.classes)}
        return np.array([places.get(each.category, -1) for each in self.examples], np.int64)

    def cloud(self, row: int) -> Floats:
        return self.examples[row].read()[:, :3]

    def part_labels(self, row: int) -> Labels:
        """Each point's index into `parts`, or -1."""
        example = self.examples[row]
        table = example.read()
        labels = np.full(len(table), -1)
        for code, part in example.parts.items():
            if (name := f"{example.category}/{part}") in self.parts:
                labels[table[:, 3] == code] = self.parts.index(name)
        return labels

    def take(self, rows: Iterable[int]) -> Self:
        return replace(self, examples=[self.examples[row] for row in rows], validation=())

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for its classes."""

        def new(name: str) -> str:
            category, slash, part = name.partition("/")
            return names.get(category, category) + slash + part

        classes, parts = (tuple(dict.fromkeys(map(new, old))) for old in (self.classes, self.parts))
        changed = self.mapped(lambda each: replace(each, category=new(each.category)))
        return replace(changed, classes=classes, parts=parts)

    def standing(self, up: int) -> Self:
        """Turned, so that its upright axis is `up`."""
        if up == self.up:
            return self
        turn = partial(_rolled, up - self.up)
        return replace(
            self.mapped(lambda each: replace(each, read=partial(turn, each.read))), up=up
        )

    def mapped(self, change: Callable[[Example], Example]) -> Self:
        examples, validation = ([*map(change, each)] for each in (self.examples, self.validation))
        return replace(self, examples=examples, validation=validation)


def _rolled(shift: int, read: Callable[[], Floats]) -> Floats:
    table = read()
    return np.hstack([np.roll(table[:, :3], shift, axis=1), table[:, 3:]])


def merge(sets: Sequence[Dataset]) -> Dataset:
    """Classes and parts of one name become one, and all stand on the first set's upright axis."""
    sets = [each.standing(sets[0].up) for each in sets]
    return Dataset(
        " and ".join(each.name for each in sets),
        tuple(dict.fromkeys(name for each in sets for name in each.classes)),
        [example for each in sets for example in each.examples],
        sets[0].up,
        tuple(dict.fromkeys(name for each in sets for name in each.parts)),
        tuple(line for each in sets for line in each.skipped),
        [example for each in sets for example in each.validation],
    )


def parts_of(examples: Iterable[Example]) -> tuple[str, ...]:
    found = {(each.category, *part) for each in examples for part in each.parts.items()}
    return tuple(dict.fromkeys(f"{category}/{name}" for category, _, name in sorted(found)))


def folded(name: str) -> str:
    """Equal for names that differ only in case or spaces."""
    return "".join(name.casefold().split())
