"""The routes that give what to draw, so that a viewer parses no formats."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field

from ....model.render.preview import DEFAULT_LIMIT, MAX_LIMIT, Draw
from ...engine.engine import Engine
from ...engine.tasks.previews import Preview
from ...engine.upload import Input
from ..collection_access import collections_router, look_up
from ..openapi import ONE_SHAPE, answers
from ..request_context import request_context
from ..routing import shapes_router
from ..schemas.reading import ReadQuery

router = shapes_router()
stored_router = collections_router()

_BYTES = "application/octet-stream"


class StoredPreviewOptions(BaseModel):
    limit: int = Field(DEFAULT_LIMIT, ge=1, le=MAX_LIMIT, description="Most points or triangles.")
    draw: Draw = Field("shape", description="Or points on its surface, or its components.")
    upright: bool = Field(False, description="Also find the way up, as /v1/orient does.")

    def task(self, input: Input, engine: Engine) -> Preview:
        model = engine.bundles.find(None, "orient") if self.upright else None
        return Preview(input, self.limit, self.draw, model)


class PreviewOptions(StoredPreviewOptions, ReadQuery):
    pass


@router.post(
    "/preview", response_class=Response, responses=answers(_BYTES), openapi_extra=ONE_SHAPE
)
async def preview_shape(request: Request, options: Annotated[PreviewOptions, Query()]) -> Response:
    """The points or triangles to draw, each with its place in the file. See docs/page.md."""
    async with request_context(request) as current:
        upload = await current.body.upload(options.reading())
        return Response(await current.run(options.task(upload, current.engine)), media_type=_BYTES)


@stored_router.get("/{name}/previews/{id:path}", response_class=Response, responses=answers(_BYTES))
async def preview_stored(
    request: Request, name: str, id: str, options: Annotated[StoredPreviewOptions, Query()]
) -> Response:
    """As /v1/preview, for the kept file or else the stored sample."""
    library, collection = await look_up(request, name)
    async with request_context(request) as current:
        file = (await to_thread(library.store.get, collection, id)).record.file
        current.ticket.grow_to(size=file.bytes if file.kept else 0)
        stored = await to_thread(library.stored, collection, id)
        return Response(await current.run(options.task(stored, current.engine)), media_type=_BYTES)
