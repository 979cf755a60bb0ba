"""The route that finds a collection's shapes in a scan."""

from typing import Annotated

from fastapi import Query, Request

from ....model.scenes.locating.answers import Instances
from ...collections import locating
from ..collection_access import collections_router, look_up
from ..openapi import ONE_SHAPE
from ..request_context import request_context
from ..responses import Json
from ..schemas.locating import LocateOptions

router = collections_router()


@router.post("/{name}/locate", response_model=Instances, openapi_extra=ONE_SHAPE)
async def locate(request: Request, name: str, options: Annotated[LocateOptions, Query()]) -> Json:
    """Which stored shapes are in a scan, how many times, and in which pose."""
    async with request_context(request) as current:
        library, _ = await look_up(request, name)
        scan = await current.body.upload(options.reading())

        def work() -> Instances:
            return locating.locate(
                library, name, scan, options.id, options.min_score, current.dispatcher
            )

        return Json(await current.call(work))
