"""The route that lays one shape on another."""

from typing import Annotated

from fastapi import Query, Request, Response

from ...engine.tasks.comparing import Compare
from ..openapi import TWO_SHAPES
from ..request_context import request_context
from ..routing import shapes_router
from ..schemas.comparing import CompareOptions, Comparison

router = shapes_router()


@router.post("/compare", response_model=Comparison, openapi_extra=TWO_SHAPES)
async def compare_shapes(request: Request, options: Annotated[CompareOptions, Query()]) -> Response:
    """Lay `source` on `target` from any pose, and say whether and where they differ."""
    async with request_context(request) as current:
        source, target = await current.body.pair(options.reading())
        task = Compare(source, target, options.tolerance, options.allow_scale, options.deviations)
        return await current.answer(task)
