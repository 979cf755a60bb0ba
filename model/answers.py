"""The answers about one shape. The routes, the commands and `Model` all give these."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .bundle import Manifest
from .errors import InputError
from .geometry.summary import Summary
from .runtime import Inference

UNFAMILIAR_BELOW = 0.5  # export centres `familiarity` on this


@dataclass(frozen=True)
class Analysis:
    manifest: Manifest
    summary: Summary
    views: Inference  # a row for each sampling of the shape

    def classification(self, top_k: int = 5) -> dict[str, Any]:
        if top_k < 1:
            raise InputError(f"top_k must be 1 or more, not {top_k}.")
        count = len(self.views.scores)
        scores = self.views.scores.sum(axis=0) / count
        familiarity = sum(self.views.familiarity.tolist()) / count
        return self._answer(
            predictions=[
                {"label": self.manifest.labels[index], "score": float(scores[index])}
                for index in (-scores).argsort(kind="stable")[:top_k].tolist()
            ],
            familiarity=familiarity,
            unfamiliar=familiarity < UNFAMILIAR_BELOW,
        )

    def vector(self) -> np.ndarray:
        total = self.views.embedding.sum(axis=0)
        return total / np.linalg.norm(total)

    def embedding(self) -> dict[str, Any]:
        return self._answer(embedding=self.vector().tolist())

    def _answer(self, **fields: Any) -> dict[str, Any]:
        return {**fields, "model": self.manifest.name, "shape": self.summary}
