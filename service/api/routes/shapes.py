"""The routes that answer about uploaded shapes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from ....model.answers import Analysis
from ....model.errors import InputError
from ....model.render.painting import MEDIA_TYPES
from ...engine.tasks import Question, as_json, painted
from ...engine.upload import Upload
from ...errors import problem_of
from ..openapi import MANY_SHAPES, ONE_SHAPE
from ..request_context import exchange
from ..responses import Json
from ..routing import OptionsRoute
from ..schemas import shapes as schemas

router = APIRouter(prefix="/v1", tags=["shapes"], route_class=OptionsRoute)

_Classify = Annotated[schemas.ClassifyOptions, Query()]
_Embed = Annotated[schemas.EmbedOptions, Query()]
_Segment = Annotated[schemas.SegmentOptions, Query()]
_Answer = Callable[[Analysis], dict[str, Any]]


@router.post("/classify", response_model=schemas.Classification, openapi_extra=ONE_SHAPE)
async def classify(request: Request, options: _Classify) -> Response:
    """Name the object in a point cloud or mesh, in any pose."""
    answer = partial(Analysis.classification, top_k=options.top_k)
    return await _one(request, options, "classify", partial(as_json, answer), options.explain)


@router.post("/embed", response_model=schemas.Embedding, openapi_extra=ONE_SHAPE)
async def embed(request: Request, options: _Embed) -> Response:
    """A unit vector for the shape, the same in any pose and at any scale."""
    return await _one(request, options, "embed", partial(as_json, Analysis.embedding))


@router.post(
    "/segment",
    response_model=schemas.Segmentation,
    responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}},
    openapi_extra=ONE_SHAPE,
)
async def segment(request: Request, options: _Segment) -> Response:
    """Find the object's category, and a part for each of its points or triangles."""
    category, output = options.category, options.output
    request.app.state.engine.model(options.model, "segment").manifest.category(category)
    if output == "json":
        answer = partial(as_json, partial(Analysis.segmentation, category=category))
        return await _one(request, options, "segment", answer, whole=True)
    answer = partial(painted, category, output)
    return await _one(request, options, "segment", answer, True, MEDIA_TYPES[output])


@router.post("/batch/classify", response_model=schemas.Classifications, openapi_extra=MANY_SHAPES)
async def classify_batch(request: Request, options: _Classify) -> Json:
    """Classify many files. Results are in order, and a bad file gets its own `error`."""
    answer = partial(Analysis.classification, top_k=options.top_k)
    return await _many(request, options, "classify", answer, options.explain)


@router.post("/batch/embed", response_model=schemas.Embeddings, openapi_extra=MANY_SHAPES)
async def embed_batch(request: Request, options: _Embed) -> Json:
    """Embed many files. Results are in order, and a bad file gets its own `error`."""
    return await _many(request, options, "embed", Analysis.embedding)


async def _one(
    request: Request,
    options: schemas.EmbedOptions,
    task: str,
    answer: Callable[[Analysis], bytes],
    whole: bool = False,
    media_type: str = Json.media_type,
) -> Response:
    async with exchange(request) as current:
        engine, question = current.engine, Question(answer, options.views, whole)
        model = engine.model(options.model, task)
        upload = await current.upload(options.format, options.units)
        alone = engine.admission.shapes == 1
        job = partial(engine.answer, upload, model, question, current.timings, alone)
        return Response(await current.run(len(upload.data), job), media_type=media_type)


async def _many(
    request: Request, options: schemas.EmbedOptions, task: str, answer: _Answer, whole: bool = False
) -> Json:
    async with exchange(request) as current:
        engine, question = current.engine, Question(answer, options.views, whole)
        model = engine.model(options.model, task)

        def result(upload: Upload) -> dict[str, Any]:
            try:
                body = engine.answer(upload, model, question, current.timings)
                return {"file": upload.name, **body}
            except InputError as error:
                return {"file": upload.name, "error": problem_of(error)}

        uploads = await current.uploads(options.format, options.units)
        jobs = [(len(upload.data), partial(result, upload)) for upload in uploads]
        return Json({"results": await current.run_all(jobs)})
