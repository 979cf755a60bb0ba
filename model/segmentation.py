"""A shape's parts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .elements import element_of, in_file_order, spread
from .geometry.kernel import Floats
from .geometry.surface import triangle_areas
from .preparation import Located
from .shape import Shape

# Okabe and Ito's colours, then some of Paul Tol's: both sets are made for colour-blind readers.
_COLOURS = "0072b2 e69f00 009e73 cc79a7 56b4e9 d55e00 f0e442 332288 999999 882255 44aa99 ddcc77"


def colours_of(count: int) -> NDArray[np.uint8]:
    """(count, 3) colours for a category's parts."""
    return np.resize(np.frombuffer(bytes.fromhex(_COLOURS), np.uint8), (count, 3))


@dataclass(frozen=True)
class Segmentation:
    shape: Shape
    parts: list[str]
    labels: NDArray[np.int32]  # for each of the shape's points or triangles, an index into `parts`
    confidences: Floats  # the probability of that part

    @classmethod
    def of(cls, located: Located, parts: list[str], fields: Floats) -> Self:
        """`fields` are those of the logits of `parts`."""
        labels, confidences = [], []
        for logits in spread(located, fields):
            best = logits.max(axis=0)
            labels.append((logits == best).argmax(axis=0).astype(np.int32))
            confidences.append(1 / np.exp(logits - best).sum(axis=0))
        return cls(located.shape, parts, np.concatenate(labels), np.concatenate(confidences))

    def answer(self) -> dict[str, Any]:
        shape, count = self.shape, len(self.parts)
        weights = np.ones(len(self.labels))
        if shape.faces is not None:
            weights = triangle_areas(shape.points, shape.faces)
        amounts = np.bincount(self.labels, weights, count)
        believed = np.bincount(self.labels, weights * self.confidences, count)
        return {
            "parts": self.parts,
            "shares": (amounts / amounts.sum()).tolist(),
            "confidences": [
                float(total / amount) if amount else None
                for total, amount in zip(believed, amounts, strict=True)
            ],
            "colours": [f"#{colour.tobytes().hex()}" for colour in colours_of(count)],
            "element": element_of(shape),
            "labels": in_file_order(shape, self.labels),
        }
