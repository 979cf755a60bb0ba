"""The options and answers of the routes, as OpenAPI shows them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from ....model.preparation import MAX_VIEWS
from ....model.render.painting import Painting
from ....model.shape import Unit
from ...errors import Problem


class ReadOptions(BaseModel):
    format: str | None = Field(None, description="Overrides the file's name and signature.")
    units: Unit | None = Field(None, description="The unit of a file that states none.")


class EmbedOptions(ReadOptions):
    model: str | None = Field(None, description="A name from /v1/models.")
    views: int = Field(1, ge=1, le=MAX_VIEWS, description="Samplings to average over.")


class ClassifyOptions(EmbedOptions):
    top_k: int = Field(5, ge=1, description="Predictions to return.")
    explain: bool = Field(False, description="Add `saliency`.")


class SegmentOptions(EmbedOptions):
    category: str | None = Field(None, description="Overrides the model's own choice.")
    output: Literal["json"] | Painting = Field("json", description="Or a coloured file.")


class ShapeSummary(BaseModel):
    """What was read, in the file's own coordinates."""

    format: str
    kind: Literal["cloud", "mesh"]
    points: int = Field(description="Finite points, or a mesh's vertices.")
    dropped_points: int = Field(description="Points with a NaN or infinite coordinate.")
    faces: int = Field(description="Triangles.")
    surface_area: float | None
    bbox_min: list[float]
    bbox_max: list[float]
    size: float = Field(description="Twice the greatest distance from the centroid, in any pose.")
    units: Unit | None


class Answer(BaseModel):
    model: str
    shape: ShapeSummary


class Prediction(BaseModel):
    label: str
    score: float = Field(description="A probability; those of all labels sum to 1.")


class Judged(Answer):
    familiarity: float = Field(description="0 to 1: how like the training shapes this one is.")
    unfamiliar: bool = Field(description="It is probably of none of the model's classes.")


class Classification(Judged):
    predictions: list[Prediction] = Field(description="Best first.")
    element: Literal["point", "face"] | None = Field(None, description="With `explain`.")
    saliency: list[float] | None = Field(
        None,
        description="With `explain`: from 0 to 1, how much each element speaks for the best label, "
        "in file order. -1 for a dropped one.",
    )


class Segmentation(Judged):
    category: str
    score: float = Field(description="The probability of that category.")
    parts: list[str] = Field(description="All the parts of that category.")
    shares: list[float] = Field(description="Each part's share of the points, or of the area.")
    confidences: list[float | None] = Field(description="Each part's mean probability, if present.")
    colours: list[str] = Field(description="Each part's colour in the coloured files.")
    element: Literal["point", "face"]
    labels: list[int] = Field(
        description="An index into `parts` for each element, in file order. -1 for a dropped one."
    )


class Embedding(Answer):
    embedding: list[float] = Field(description="A unit vector. Compare only within one model.")


class Named(BaseModel):
    file: str | None


class Failure(Named):
    error: Problem


class NamedClassification(Classification, Named):
    pass


class NamedEmbedding(Embedding, Named):
    pass


class Classifications(BaseModel):
    results: list[NamedClassification | Failure]


class Embeddings(BaseModel):
    results: list[NamedEmbedding | Failure]


class ModelCard(BaseModel):
    name: str
    tasks: list[str]
    labels: list[str]
    parts: list[str] = Field(description="As `category/part`.")
    hash: str = Field(description="Models with one hash give comparable embeddings.")
    device: Literal["cuda", "cpu"] = Field(description="Where it really runs.")
    data: str = Field(description="What it was trained on.")
    terms: str = Field(description="The terms of that data.")
    figures: dict[str, Any] = Field(description="What was measured.")


class Models(BaseModel):
    models: list[ModelCard]


class Health(BaseModel):
    status: Literal["ok"] = "ok"
