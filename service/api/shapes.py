"""The routes that answer about uploaded shapes."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

from ...model.answers import Analysis
from ...model.errors import InputError
from ..errors import problem_of
from ..upload import Upload
from . import schemas
from .exchange import exchange
from .openapi import MANY_SHAPES, ONE_SHAPE
from .responses import Json

router = APIRouter(prefix="/v1", tags=["shapes"])

_Classify = Annotated[schemas.ClassifyOptions, Query()]
_Embed = Annotated[schemas.EmbedOptions, Query()]
_Answer = Callable[[Analysis], dict[str, Any]]


@router.post("/classify", response_model=schemas.Classification, openapi_extra=ONE_SHAPE)
async def classify(request: Request, options: _Classify) -> Json:
    """Name the object in a point cloud or mesh, in any pose."""
    return await _one(request, options, "classify", lambda a: a.classification(options.top_k))


@router.post("/embed", response_model=schemas.Embedding, openapi_extra=ONE_SHAPE)
async def embed(request: Request, options: _Embed) -> Json:
    """A unit vector for the shape, the same in any pose and at any scale."""
    return await _one(request, options, "embed", Analysis.embedding)


@router.post("/batch/classify", response_model=schemas.Classifications, openapi_extra=MANY_SHAPES)
async def classify_batch(request: Request, options: _Classify) -> Json:
    """Classify many files. Results are in order, and a bad file gets its own `error`."""
    return await _many(request, options, "classify", lambda a: a.classification(options.top_k))


@router.post("/batch/embed", response_model=schemas.Embeddings, openapi_extra=MANY_SHAPES)
async def embed_batch(request: Request, options: _Embed) -> Json:
    """Embed many files. Results are in order, and a bad file gets its own `error`."""
    return await _many(request, options, "embed", Analysis.embedding)


async def _one(request: Request, options: schemas.EmbedOptions, task: str, answer: _Answer) -> Json:
    async with exchange(request) as current:
        model = current.engine.model(options.model, task)
        upload = await current.upload(options.format, options.units)
        work = partial(current.engine.analyse, upload, model, options.views, current.timings)
        return Json(answer(await current.run(len(upload.data), work)))


async def _many(
    request: Request, options: schemas.EmbedOptions, task: str, answer: _Answer
) -> Json:
    async with exchange(request) as current:
        model = current.engine.model(options.model, task)

        def result(upload: Upload) -> dict[str, Any]:
            try:
                analysis = current.engine.analyse(upload, model, options.views, current.timings)
            except InputError as error:
                return {"file": upload.name, "error": problem_of(error)}
            return {"file": upload.name, **answer(analysis)}

        uploads = await current.uploads(options.format, options.units)
        jobs = [(len(upload.data), partial(result, upload)) for upload in uploads]
        return Json({"results": await current.run_all(jobs)})
