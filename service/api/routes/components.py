"""The route that lists an assembly's components."""

from typing import Annotated

from fastapi import Query, Request, Response

from ....model.assemblies import Bill
from ...bills import bills_as_csv
from ...engine.tasks.components import ListComponents
from ..openapi import ONE_SHAPE, answers
from ..request_context import request_context
from ..routing import shapes_router
from ..schemas.components import ComponentsOptions

router = shapes_router()


@router.post(
    "/components", response_model=Bill, responses=answers("text/csv"), openapi_extra=ONE_SHAPE
)
async def components(request: Request, options: Annotated[ComponentsOptions, Query()]) -> Response:
    """The bill of materials: each distinct component, with its count and its placements."""
    async with request_context(request) as current:
        upload = await current.body.upload(options.reading())
        if options.output == "json":
            return await current.answer(ListComponents(upload))
        bill = await current.run(ListComponents(upload))
        return Response(bills_as_csv({upload.name or "": bill}), media_type="text/csv")
