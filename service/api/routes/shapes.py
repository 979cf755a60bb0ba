"""The routes that answer about uploaded shapes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request, Response

from ....model.answers import Classification, Embedding, Orientation, Parts
from ....model.errors import InputError
from ....model.render import standing
from ....model.render.painting import MEDIA_TYPES
from ....model.runtime.bundle import Bundle
from ...engine.task import Task
from ...engine.tasks.shapes import Classify, Embed, Orient, Paint, Segment, Stand
from ...engine.upload import Upload
from ...errors import problem_of
from ..openapi import MANY_SHAPES, ONE_SHAPE, answers
from ..request_context import request_context
from ..responses import Json
from ..routing import shapes_router
from ..schemas import shapes as schemas

router = shapes_router()

_Classify = Annotated[schemas.ClassifyOptions, Query()]
_Embed = Annotated[schemas.EmbedOptions, Query()]
_Segment = Annotated[schemas.SegmentOptions, Query()]
_Orient = Annotated[schemas.OrientOptions, Query()]
_TaskFor = Callable[[Upload, Bundle, int], Task[Any]]


@router.post("/classify", response_model=Classification, openapi_extra=ONE_SHAPE)
async def classify(request: Request, options: _Classify) -> Response:
    """Name the object in a point cloud or mesh, in any pose."""
    return await _one(request, options, *_classifying(options))


@router.post("/embed", response_model=Embedding, openapi_extra=ONE_SHAPE)
async def embed(request: Request, options: _Embed) -> Response:
    """A unit vector for the shape, the same in any pose and at any scale."""
    return await _one(request, options, "embed", Embed)


@router.post(
    "/segment",
    response_model=Parts,
    responses=answers(*MEDIA_TYPES.values()),
    openapi_extra=ONE_SHAPE,
)
async def segment(request: Request, options: _Segment) -> Response:
    """Find the object's category, and a part for each of its points or triangles."""
    async with request_context(request) as current:
        model = current.engine.bundles.find(options.model, "segment")
        category = model.manifest.category(options.category)
        upload = await current.body.upload(options.reading())
        if options.output == "json":
            return await current.answer(Segment(upload, model, options.views, category))
        _, file = await current.run(Paint(upload, model, options.views, category, options.output))
        return Response(file, media_type=MEDIA_TYPES[options.output])


@router.post(
    "/orient",
    response_model=Orientation,
    responses=answers(*standing.MEDIA_TYPES.values()),
    openapi_extra=ONE_SHAPE,
)
async def orient(request: Request, options: _Orient) -> Response:
    """The transform that stands the object upright on z = 0, from any pose."""
    async with request_context(request) as current:
        model = current.engine.bundles.find(options.model, "orient")
        upload = await current.body.upload(options.reading())
        if options.output == "json":
            return await current.answer(Orient(upload, model, options.views))
        _, file = await current.run(Stand(upload, model, options.views, options.output))
        return Response(file, media_type=standing.MEDIA_TYPES[options.output])


@router.post("/batch/classify", response_model=schemas.Classifications, openapi_extra=MANY_SHAPES)
async def classify_batch(request: Request, options: _Classify) -> Json:
    """Classify many files. Results are in order, and a bad file gets its own `error`."""
    return await _many(request, options, *_classifying(options))


@router.post("/batch/embed", response_model=schemas.Embeddings, openapi_extra=MANY_SHAPES)
async def embed_batch(request: Request, options: _Embed) -> Json:
    """Embed many files. Results are in order, and a bad file gets its own `error`."""
    return await _many(request, options, "embed", Embed)


def _classifying(options: schemas.ClassifyOptions) -> tuple[str, _TaskFor]:
    labels = tuple(options.label)
    task = partial(Classify, top_k=options.top_k, explain=options.explain, labels=labels)
    return "words" if labels else "classify", task


async def _one(
    request: Request, options: schemas.EmbedOptions, ability: str, task: _TaskFor
) -> Response:
    async with request_context(request) as current:
        model = current.engine.bundles.find(options.model, ability)
        upload = await current.body.upload(options.reading())
        return await current.answer(task(upload, model, options.views))


async def _many(
    request: Request, options: schemas.EmbedOptions, ability: str, task: _TaskFor
) -> Json:
    async with request_context(request) as current:
        model = current.engine.bundles.find(options.model, ability)
        uploads = await current.body.uploads(options.reading())
        bodies = await current.run_all([task(upload, model, options.views) for upload in uploads])
    results = [
        {"file": upload.name} | ({"error": problem_of(b)} if isinstance(b, InputError) else b)
        for upload, b in zip(uploads, bodies, strict=True)
    ]
    return Json({"results": results})
