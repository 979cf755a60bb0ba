"""The page that `fit` writes beside a bundle. All of it is about the validation shapes."""

import base64
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from ..model.render.pictures import picture
from ..model.runtime.bundle import Bundle
from ..model.segmentation import colours_of
from ..model.shape import Shape
from .evaluate import plots
from .evaluate.evaluation import Measured
from .optimise.validation import FIGURES

_MISTAKES = 12


def page(
    bundle: Bundle,
    measured: Measured,
    curve: Sequence[Sequence[float]],
    skipped: Sequence[str],
) -> str:
    manifest, data = bundle.manifest, measured.trial.data
    figure = FIGURES[manifest.tasks[0]]
    epochs, losses, scores = np.reshape(curve, (-1, 3)).T.tolist()
    panels = {
        "Training loss": ("epoch", epochs, losses),
        f"Validation {figure}": ("epoch", epochs, scores),
    }
    charts, classes = [plots.lines(panels)], []
    if manifest.labels:
        counts = np.zeros((len(data.classes),) * 2, int)
        for label, guess in zip(data.labels, measured.guesses, strict=True):
            counts[label, data.classes.index(guess)] += 1
        charts.append(plots.confusion(data.classes, counts))
        classes = [
            (name, counts[row].sum(), measured.merits[data.labels == row], counts[:, row], row)
            for row, name in enumerate(data.classes)
        ]
    worst = [row for row in (-measured.faults).argsort()[:_MISTAKES] if measured.faults[row] > 0]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["png"] = lambda png: (
        f"data:image/png;base64,{base64.b64encode(png).decode()}"
    )
    return environment.from_string((files(__package__) / "report.html").read_text("utf-8")).render(
        manifest=manifest,
        figure=figure,
        overall=measured.merits.mean(),
        count=len(data),
        charts=charts,
        classes=classes,
        mistakes=[_mistake(measured, row) for row in worst],
        skipped=skipped,
    )


def _mistake(measured: Measured, row: int) -> dict[str, Any]:
    model, data = measured.trial.model, measured.trial.data
    example, colours = data.examples[row], list[np.ndarray | None]([None])
    shape = Shape.cloud(data.cloud(row), "npy", example.unit)
    if data.parts:
        own = [name for name in data.parts if name.startswith(f"{example.category}/")]
        places = np.array([own.index(name) if name in own else -1 for name in (*data.parts, "")])
        palette = np.vstack([colours_of(len(own)), np.full(3, 200, np.uint8)])
        _, found = model.analyse(shape, whole=True).parts(example.category)
        colours = [palette[places[data.part_labels(row)]], palette[found.labels]]
    return {
        "example": example,
        "guess": measured.guesses[row],
        "merit": measured.merits[row],
        "pictures": [picture(shape, each, 200) for each in colours],
    }
