"""The route that splits a scan into objects."""

from typing import Annotated

from fastapi import Query, Request, Response

from ....model.render.painting import MEDIA_TYPES
from ....model.scenes.detection import Detection
from ...engine.tasks.detecting import ColourScene, Detect
from ..openapi import ONE_SHAPE, answers
from ..request_context import request_context
from ..routing import shapes_router
from ..schemas.detecting import DetectOptions

router = shapes_router()


@router.post(
    "/detect",
    response_model=Detection,
    responses=answers(MEDIA_TYPES["ply"]),
    openapi_extra=ONE_SHAPE,
)
async def detect(request: Request, options: Annotated[DetectOptions, Query()]) -> Response:
    """Take tables, floors and walls from a scan, split the rest into objects, and name each."""
    async with request_context(request) as current:
        model = current.engine.bundles.find(options.model, "classify")
        upload = await current.body.upload(options.reading())
        if options.output == "json":
            return await current.answer(Detect(upload, model, options.top_k))
        file = await current.run(ColourScene(upload, model))
        return Response(file, media_type=MEDIA_TYPES["ply"])
