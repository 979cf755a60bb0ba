"""The options of the routes about one object, and their batches' answers."""

from typing import Literal, TypedDict

from pydantic import Field

from ....model.answers import Classification, Embedding
from ....model.orientation import SAMPLINGS
from ....model.preparation import MAX_VIEWS
from ....model.render.painting import Painting
from ....model.render.standing import StandingFormat
from ...errors import Problem
from .reading import ReadQuery


class EmbedOptions(ReadQuery):
    model: str | None = Field(None, description="A name from /v1/models.")
    views: int = Field(1, ge=1, le=MAX_VIEWS, description="Samplings to average over.")


class ClassifyOptions(EmbedOptions):
    top_k: int = Field(5, ge=1, description="Predictions to return.")
    explain: bool = Field(False, description="Add `saliency`.")
    label: list[str] = Field(
        [], description="A name to choose among; repeat it. It needs a model that knows words."
    )


class SegmentOptions(EmbedOptions):
    category: str | None = Field(None, description="Overrides the model's own choice.")
    output: Literal["json"] | Painting = Field("json", description="Or a coloured file.")


class OrientOptions(EmbedOptions):
    views: int = Field(SAMPLINGS, ge=1, le=MAX_VIEWS, description="Samplings that vote.")
    output: Literal["json"] | StandingFormat = Field("json", description="Or the shape, upright.")


class Named(TypedDict):
    file: str | None


class Failure(Named):
    error: Problem


class NamedClassification(Classification, Named):
    pass


class NamedEmbedding(Embedding, Named):
    pass


class Classifications(TypedDict):
    results: list[NamedClassification | Failure]


class Embeddings(TypedDict):
    results: list[NamedEmbedding | Failure]
