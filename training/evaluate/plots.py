"""Charts, as PNG files' bytes."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
from matplotlib.figure import Figure

matplotlib.rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)
_BLUE = "#0072b2"

Series = tuple[str, Sequence[float], Sequence[float]]  # the name of x, and x and y


def lines(panels: Mapping[str, Series]) -> bytes:
    """A panel for each title."""
    figure = Figure((4.2 * len(panels), 3), layout="constrained")
    for axes, (title, (name, x, y)) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        axes.plot(x, y, "o-", color=_BLUE, markersize=3)
        axes.set(title=title, xlabel=name)
        axes.grid(alpha=0.3)
    return _png(figure)


def dots(title: str, values: Mapping[str, float], band: Sequence[float] = ()) -> bytes:
    """A row for each value, over a band that spans `band`."""
    figure = Figure((6, 1 + 0.3 * len(values)), layout="constrained")
    axes = figure.subplots()
    if band:
        axes.axvspan(min(band), max(band), color="0.88")
    axes.plot(list(values.values()), list(values), "o", color=_BLUE)
    axes.set(xlabel=title, ylim=(len(values) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return _png(figure)


def confusion(classes: Sequence[str], counts: np.ndarray) -> bytes:
    side = min(3 + 0.25 * len(classes), 16)
    figure = Figure((side, side), layout="constrained")
    axes, shares = figure.subplots(), counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Taken for", ylabel="Class")
    axes.set_xticks(range(len(classes)), classes, rotation=90, fontsize=8)
    axes.set_yticks(range(len(classes)), classes, fontsize=8)
    for row, column in zip(*counts.nonzero(), strict=True):
        ink = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", size=7, color=ink)
    return _png(figure)


def gallery(rows: Mapping[str, Sequence[np.ndarray]]) -> bytes:
    """A column of (n, 4) clouds for each title, seen along z and coloured by their last column."""
    height = len(next(iter(rows.values())))
    figure = Figure((1.8 * len(rows), 1.8 * height), layout="constrained")
    for column, (title, clouds) in zip(
        figure.subplots(height, len(rows), squeeze=False).T, rows.items(), strict=True
    ):
        column[0].set_title(title)
        for axes, cloud in zip(column, clouds, strict=True):
            x, y, _, values = cloud[cloud[:, 2].argsort()].T
            axes.scatter(x, y, 3, values, cmap="viridis", vmin=0, vmax=1)
            axes.set(aspect="equal", xlim=(-1, 1), ylim=(-1, 1))
            axes.axis("off")
    return _png(figure)


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100, metadata={"Software": None})
    return file.getvalue()
