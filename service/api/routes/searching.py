"""The routes that find stored shapes like a given one, and lay it on them."""

from asyncio import to_thread
from typing import Annotated

from fastapi import Query, Request, Response

from ....model.comparison import Compared
from ....model.errors import InputError, LimitError
from ...collections import searching
from ...collections.searching import Text, Vector
from ...collections.verifying import Verification
from ...engine.upload import Upload
from ..collection_access import collections_router, look_up
from ..openapi import QUERY, SHAPE_OR_NONE
from ..request_context import RequestContext, request_context
from ..responses import Json
from ..schemas import searching as schemas
from ..schemas.reading import ReadQuery
from . import comparing

router = collections_router()


@router.post("/{name}/search", response_model=searching.Results, openapi_extra=QUERY)
async def search(
    request: Request, name: str, options: Annotated[schemas.SearchOptions, Query()]
) -> Json:
    """The stored shapes most like a file, a stored `id`, a JSON `vector`, or a `text`."""
    conditions, verification = options.conditions(), None
    if options.verify:
        if options.k > schemas.MAX_CANDIDATES:
            raise LimitError(
                f"With `verify`, k may be up to {schemas.MAX_CANDIDATES}. Ask for less."
            )
        verification = Verification(options.candidates, options.tolerance, options.allow_scale)
    async with request_context(request) as current:
        library, _ = await look_up(request, name)
        source = _text(request, options) or await _source(request, current, options, options.id)

        def work() -> searching.Results:
            query = _vector(source, options.model) or source
            return searching.search(
                library,
                name,
                query,
                options.k,
                conditions,
                verification,
                options.model,
                current.dispatcher,
            )

        return Json(await current.call(work))


@router.post(
    "/{name}/compare/{id:path}",
    response_model=Compared,
    responses=comparing.FILES,
    openapi_extra=SHAPE_OR_NONE,
)
async def compare_with_stored(
    request: Request, name: str, id: str, options: Annotated[schemas.StoredCompareOptions, Query()]
) -> Response:
    """Lay a file, or the stored shape `source`, on the stored shape `id`."""
    verification = Verification(None, options.tolerance, options.allow_scale)
    async with request_context(request) as current:
        library, collection = await look_up(request, name)
        source = await _source(request, current, options, options.source)
        arguments = library, collection, source, id, verification, options.deviations
        task = await to_thread(searching.comparison, *arguments, options.units)
        name = source if isinstance(source, str) else source.name or "source"
        return await comparing.answer(current, task, options, (name, id))


async def _source(
    request: Request, current: RequestContext, options: ReadQuery, id: str | None
) -> Upload | str:
    if not id:
        return await current.body.upload(options.reading())
    if int(request.headers.get("content-length", 0)):
        raise InputError("The request names a stored shape and also has a body. Give only one.")
    return id


def _text(request: Request, options: schemas.SearchOptions) -> Text | None:
    if options.text is None:
        return None
    if options.id or int(request.headers.get("content-length", 0)):
        raise InputError("The request has a `text`, and also an `id` or a body. Give only one.")
    return Text(options.text)


def _vector(source: Upload | Text | str, model: str | None) -> Vector | None:
    """An answer of /v1/embed will do as it is."""
    if isinstance(source, Upload):
        for key in ("vector", "embedding"):
            if (values := source.json_key(key)) is not None:
                return Vector(values, model or source.json_key("model"))
    return None
