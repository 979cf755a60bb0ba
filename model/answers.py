"""The answers about one shape. The routes, the commands and `Model` all give these."""

from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypedDict

import numpy as np

from .elements import element_of, in_file_order, spread
from .errors import InputError
from .geometry.kernel import Doubles, Floats
from .geometry.summary import Summary
from .orientation import Upright, standing, upright
from .preparation import Located
from .render.pictures import upright_view
from .responses import response
from .runtime.bundle import Manifest
from .runtime.session import Inference
from .segmentation import Segmentation
from .words.lexicon import Naming, unit

UNFAMILIAR_BELOW = 0.5  # export centres `familiarity` on this
_SURE_OF_UP = 0.5
_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@response
class Answer(TypedDict):
    model: str
    shape: Summary


@response
class Prediction(TypedDict):
    label: str
    score: float
    """A probability; those of all labels sum to 1."""


@response
class Judged(Answer):
    familiarity: float
    """0 to 1: how like the training shapes this one is. With words: that some label is right."""
    unfamiliar: bool
    """It is probably of none of the model's classes, or of the labels given."""


@response
class Classification(Judged):
    predictions: list[Prediction]
    """Best first."""
    element: NotRequired[Literal["point", "face"]]
    """With `explain`."""
    saliency: NotRequired[list[float]]
    """With `explain`: from 0 to 1, how much each element speaks for the best label, in file order.
    -1 for a dropped one."""


@response
class Parts(Judged):
    category: str
    score: float
    """The probability of that category."""
    parts: list[str]
    """All the parts of that category."""
    shares: list[float]
    """Each part's share of the points, or of the area."""
    confidences: list[float | None]
    """Each part's mean probability, if it is present."""
    colours: list[str]
    """Each part's colour in the coloured files."""
    element: Literal["point", "face"]
    labels: list[int]
    """An index into `parts` for each element, in file order. -1 for a dropped one."""


@response
class Embedding(Answer):
    embedding: list[float]
    """A unit vector. Compare only within one model."""


@response
class Orientation(Judged):
    transform: list[list[float]]
    """4 x 4, rows first. It stands the shape on z = 0 with z up, centred above the origin."""
    score: float
    """0 to 1: how sure the model is of that way up."""


@dataclass(frozen=True)
class Analysis:
    manifest: Manifest
    summary: Summary
    views: Inference  # a row for each sampling of the shape
    located: Located | None = None  # for parts, saliency and the way up
    look: Floats | None = None  # with words: the unit vector of its pictures

    def classification(self, top_k: int = 5, naming: Naming | None = None) -> Classification:
        """Among the network's classes, unless a `naming` by words is given."""
        if top_k < 1:
            raise InputError(f"top_k must be 1 or more, not {top_k}.")
        labels, scores, familiarity = naming or (self.manifest.labels, self._scores(), None)
        return self._answer(
            predictions=[
                {"label": labels[index], "score": float(scores[index])}
                for index in (-scores).argsort(kind="stable")[:top_k].tolist()
            ],
            **self._familiarity(familiarity),
            **(self._saliency(self.located) if self.located and not naming else {}),
        )

    def parts(self, category: str | None = None) -> tuple[str, Segmentation]:
        """The category, which is the likeliest unless given, and the parts within it."""
        assert self.located
        manifest = self.manifest
        category = manifest.category(category) or manifest.labels[self._scores().argmax()]
        names = [name.partition("/") for name in manifest.parts]
        own = {row: part for row, (owner, _, part) in enumerate(names) if owner == category}
        fields = self.views.parts.take(list(own), axis=-1)
        return category, Segmentation.of(self.located, list(own.values()), fields)

    def segmentation(self, category: str | None = None) -> Parts:
        return self.describe(*self.parts(category))

    def describe(self, category: str, parts: Segmentation) -> Parts:
        score = float(self._scores()[self.manifest.labels.index(category)])
        return self._answer(category=category, score=score, **self._familiarity(), **parts.answer())

    def upright(self) -> Upright:
        assert self.located
        if not self.views.ways.size:
            raise InputError(
                f"The bundle {self.manifest.name} does not find the way up. Leave `model` out."
            )
        return upright(self.located, self.views.ways)

    def orientation(self) -> Orientation:
        assert self.located
        rotation, score = self.upright()
        transform = standing(self.located.shape, rotation).tolist()
        return self._answer(transform=transform, score=score, **self._familiarity())

    def view(self) -> Doubles:
        """For a picture of it standing: by the model if it is sure, or else by the file's axes."""
        format = self.summary["format"]
        states_up = format in ("glb", "gltf")
        if self.views.ways.size and not states_up and not self._familiarity()["unfamiliar"]:
            rotation, score = self.upright()
            if score >= _SURE_OF_UP:
                return upright_view(rotation)
        return upright_view(_Y_UP if states_up or format == "obj" else np.eye(3))

    def vector(self) -> np.ndarray:
        own = unit(self.views.embedding.sum(axis=0))
        if self.look is None:
            return own
        share = self.manifest.need_words().network_share
        return np.concatenate([(1 - share) ** 0.5 * self.look, share**0.5 * own])

    def embedding(self) -> Embedding:
        return self._answer(embedding=self.vector().tolist())

    def _scores(self) -> np.ndarray:
        return self.views.scores.sum(axis=0) / len(self.views.scores)

    def _familiarity(self, familiarity: float | None = None) -> dict[str, Any]:
        if familiarity is None:
            familiarity = sum(self.views.familiarity.tolist()) / len(self.views.familiarity)
        return {"familiarity": familiarity, "unfamiliar": familiarity < UNFAMILIAR_BELOW}

    def _saliency(self, located: Located) -> dict[str, Any]:
        if not self.views.saliency.size:
            raise InputError(
                f"The bundle {self.manifest.name} has no saliency. Write it anew with "
                "`anypose-train export` or `fit --from`."
            )
        fields = np.zeros((*self.views.saliency.shape, 4, 1), np.float32)
        fields[:, :, 0, 0] = self.views.saliency - self.views.saliency.min(axis=1, keepdims=True)
        fields /= fields.max(axis=1, keepdims=True)[:, :, :1] + 1e-12
        values = np.concatenate([run[0] for run in spread(located, fields)]).astype(float).round(3)
        shape = located.shape
        return {"element": element_of(shape), "saliency": in_file_order(shape, values)}

    def _answer(self, **fields: Any) -> Any:
        return {**fields, "model": self.manifest.name, "shape": self.summary}
