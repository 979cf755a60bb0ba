"""The whole pipeline for one object: read, prepare, infer, answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .answers import Analysis
from .errors import BundleError, InputError
from .orientation import SAMPLINGS
from .preparation import prepare, warm_up
from .runtime.bundle import DEFAULT_SEGMENTER, GRAPH, Bundle, ModelCard
from .runtime.resources import Device
from .runtime.session import Inference, Session
from .shape import Shape
from .sources import Source, as_shape, is_batch
from .words.lexicon import Lexicon, unit
from .words.towers import ImageTower
from .words.views import views_of


class Network(Protocol):
    """A `Session` of patches, an `ImageTower` of pictures, or a stand-in for those elsewhere."""

    device: Any

    def run(self, shapes: Sequence[Any]) -> Inference: ...


class Model:
    """Safe to share between threads. Each method returns the body of the route of its name.

    A source is a file's path or bytes, an (n, 3) array, or a trimesh object. The options are those
    of `analyse`. For a (batch, n, 3) array, `classify` and `embed` answer as the batch routes do.
    """

    def __init__(self, bundle: Bundle, network: Device | Network = "auto") -> None:
        self.bundle, self.manifest = bundle, bundle.manifest
        example = warm_up(self.manifest.geometry)
        self.session: Network = (
            Session(bundle.read(GRAPH), example, network) if isinstance(network, str) else network
        )
        trial, manifest = self.session.run([example]), self.manifest
        self.width: int = trial.embedding.shape[1]
        if words := manifest.words:
            self.width += words.width
            self.lexicon = Lexicon(bundle.read, words, manifest.labels)
            self.image_tower: Network = (
                ImageTower(bundle.read, self.session.device)
                if isinstance(network, str)
                else network
            )
            return
        for what, names, output in (
            ("labels", manifest.labels, trial.scores),
            ("parts", manifest.parts, trial.parts),
        ):
            if len(names) != output.shape[-1]:
                raise BundleError(
                    f"The manifest in {bundle.folder} has {len(names)} {what}, but the graph has "
                    f"{output.shape[-1]}."
                )

    def analyse(
        self, source: Source, *, views: int = 1, whole: bool = False, **reading: Any
    ) -> Analysis:
        """One pass through the network, averaged over `views` samplings.

        `whole` keeps the shape, for its parts, saliency or way up. The rest are `ReadOptions`.
        """
        shape, words = as_shape(source, **reading), self.manifest.words
        if not words:
            return self._infer(shape, views, whole)
        analysis = self._infer(shape, views if views != 1 else SAMPLINGS, True)
        pictures = views_of(shape, analysis.upright().rotation, words.side, words.cameras)
        return replace(analysis, look=unit(self.image_tower.run(pictures).embedding.sum(axis=0)))

    def classify(
        self,
        source: Source,
        top_k: int = 5,
        explain: bool = False,
        labels: Sequence[str] = (),
        **options: Any,
    ) -> Any:
        """With a bundle that knows words, `labels` are the names to choose among."""
        model = self._able_to("classify")
        if labels:
            self.manifest.need_words()
        if explain and self.manifest.words:
            raise InputError("A model that knows words has no saliency. Leave `explain` out.")

        def answer(one: Source) -> Any:
            analysis = model.analyse(one, whole=explain, **options)
            naming = None if analysis.look is None else self.lexicon.name(analysis.look, labels)
            return analysis.classification(top_k, naming)

        return _each(source, answer)

    def embed_text(self, text: str) -> np.ndarray:
        """A unit vector, whose product with an embedding says how well the words fit that shape."""
        width = self.manifest.need_words().width
        return np.pad(self.lexicon.query(text), (0, self.width - width))

    def embed(self, source: Source, **options: Any) -> Any:
        model = self._able_to("embed")
        return _each(source, lambda one: model.analyse(one, **options).embedding())

    def segment(self, source: Source, category: str | None = None, **options: Any) -> Any:
        model = self._able_to("segment")
        return model.analyse(source, whole=True, **options).segmentation(category)

    def orient(self, source: Source, views: int = SAMPLINGS, **reading: Any) -> Any:
        shape = as_shape(source, **reading)
        return self._able_to("classify")._infer(shape, views, True).orientation()

    def describe(self) -> ModelCard:
        """An entry of GET /v1/models."""
        return self.bundle.card(self.session.device)

    def _infer(self, shape: Shape, views: int, whole: bool) -> Analysis:
        summary, patches, located = prepare(shape, self.manifest.geometry, views, whole)
        return Analysis(self.manifest, summary, self.session.run(patches), located)

    def _able_to(self, task: str) -> Model:
        if task not in self.manifest.tasks:
            raise BundleError(
                f"{self.manifest.name} cannot {task}. It can {' and '.join(self.manifest.tasks)}."
            )
        return self


class Defaults(Model):
    """The shipped classifier, which hands segmentation to the shipped model for that."""

    def __init__(self, device: Device = "auto") -> None:
        super().__init__(Bundle.open(), device)

    @cached_property
    def _segmenter(self) -> Model:
        return Model(Bundle.open(DEFAULT_SEGMENTER), self.session.device)

    def _able_to(self, task: str) -> Model:
        return self._segmenter if task == "segment" else self


def _each(source: Source, answer: Callable[[Source], Any]) -> Any:
    if not is_batch(source):
        return answer(source)
    results = []
    for index, cloud in enumerate(source):
        try:
            results.append(answer(cloud))
        except InputError as error:
            raise type(error)(f"In cloud {index} of the batch: {error}") from error
    return {"results": results}
