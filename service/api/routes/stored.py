"""The routes for the shapes in a collection. An id may hold `/`, so it always ends the path."""

from asyncio import to_thread
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic_core import from_json
from starlette.responses import Response

from ....model.errors import InputError
from ....model.sources import ReadOptions
from ...collections.answers import StoredShape, stored_shape
from ...collections.checks import check_id, check_object, parse_object
from ...engine.upload import JSON, Upload
from ...errors import NotFoundError, problem_of
from ..collection_access import attachment, collections_router, library_of, look_up
from ..openapi import METADATA, SHAPE_TO_STORE, SHAPES_TO_STORE, answers
from ..request_context import request_context
from ..responses import Json
from ..schemas import collections as schemas

router = collections_router()

_Put = Annotated[schemas.PutOptions, Query()]
_SHAPE = "/{name}/shapes/{id:path}"
_BYTES = "application/octet-stream"


@router.get("/{name}/shapes", response_model=schemas.Listing)
async def list_shapes(
    request: Request, name: str, options: Annotated[schemas.ListOptions, Query()]
) -> Json:
    """A page of records."""
    library, collection = await look_up(request, name)
    where = options.conditions().on(collection)
    page = await to_thread(
        library.store.page, collection, options.limit, where, options.prefix, options.after
    )
    shapes = [stored_shape(collection, record) for record in page.records]
    return Json({"shapes": shapes, "total": page.total, "next": page.next})


@router.post("/{name}/shapes", response_model=schemas.StoredShapes, openapi_extra=SHAPES_TO_STORE)
async def put_shapes(request: Request, name: str, options: _Put) -> Json:
    """Store many files, each under its name or its item of `ids`, a JSON list.

    `metadata` is a JSON object for all of them, or a list of one for each. Results are in order,
    and a bad file gets its own `error`.
    """
    library = library_of(request)
    async with request_context(request) as current:
        await to_thread(library.catalogue.find, name)  # without a store, keep off the engine
        uploads = await current.body.uploads(options.reading())
        ids = _one_each(current.body.fields.get("ids"), "ids", uploads) or [u.name for u in uploads]
        if not all(isinstance(id, str) for id in ids) or len(set(ids)) < len(ids):
            raise InputError(
                "Each file needs an id of its own. Send a form whose files' names differ, or "
                "whose field `ids` is a JSON list of strings."
            )
        text = _one_of(options.metadata, current.body.fields.get("metadata"))
        if text and text.lstrip().startswith("["):
            metadata = _one_each(text, "metadata", uploads)
        else:
            metadata = [parse_object(text or "{}", "metadata")] * len(uploads)

        def result(id: str, upload: Upload, given: Any) -> StoredShape | schemas.NotStored:
            try:
                given = check_object({} if given is None else given, "metadata")
                return library.put(
                    name, id, upload, given, current.dispatcher, **options.of_storing()
                )
            except InputError as error:
                return {"id": id, "error": problem_of(error)}

        jobs = [
            partial(result, id, upload, given)
            for id, upload, given in zip(ids, uploads, metadata, strict=True)
        ]
        return Json({"results": await current.call_all(jobs)})


@router.put(_SHAPE, response_model=StoredShape, openapi_extra=SHAPE_TO_STORE)
async def put_shape(request: Request, name: str, id: str, options: _Put) -> Json:
    """Store a shape, in place of any with that id. It makes the collection if there is none."""
    library, id = library_of(request), check_id(id)
    async with request_context(request) as current:
        await to_thread(library.catalogue.find, name)
        upload = await current.body.upload(options.reading())

        def put() -> StoredShape:
            text = _one_of(options.metadata, current.body.fields.get("metadata"))
            metadata = _one_of(text and parse_object(text, "metadata"), upload.json_key("metadata"))
            metadata = check_object({} if metadata is None else metadata, "metadata")
            return library.put(
                name, id, upload, metadata, current.dispatcher, **options.of_storing()
            )

        return Json(await current.call(put))


@router.get(_SHAPE, response_model=StoredShape)
async def get_shape(request: Request, name: str, id: str, vector: bool = False) -> Json:
    """The record, and with `vector` its embedding."""
    library, collection = await look_up(request, name)
    entry = await to_thread(library.store.get, collection, id)
    (found,) = entry.vectors.values()
    return Json(
        stored_shape(collection, entry.record) | ({"vector": found.tolist()} if vector else {})
    )


@router.patch(_SHAPE, response_model=StoredShape, openapi_extra=METADATA)
async def set_metadata(request: Request, name: str, id: str) -> Json:
    """Replace all of the shape's metadata."""
    library, collection = await look_up(request, name)
    async with request_context(request) as current:
        body = await current.body.upload(ReadOptions(JSON))
        given = await to_thread(body.json_key, "metadata")
        metadata = check_object(given, "body's `metadata`")
        record = await to_thread(library.store.set_metadata, collection, id, metadata)
    return Json(stored_shape(collection, record))


@router.delete(_SHAPE, response_model=StoredShape)
async def delete_shape(request: Request, name: str, id: str) -> Json:
    """Delete the shape, and answer with the record that it had."""
    library, collection = await look_up(request, name)
    return Json(stored_shape(collection, await to_thread(library.store.delete, collection, id)))


@router.get("/{name}/thumbnails/{id:path}", response_class=Response, responses=answers("image/png"))
async def get_thumbnail(request: Request, name: str, id: str) -> Response:
    """A picture of the shape."""
    library, collection = await look_up(request, name)
    entry = await to_thread(library.store.get, collection, id, "thumbnail")
    return Response(entry.blobs["thumbnail"], media_type="image/png")


@router.get("/{name}/files/{id:path}", response_class=Response, responses=answers(_BYTES))
async def get_file(request: Request, name: str, id: str) -> Response:
    """The upload, byte for byte."""
    library, collection = await look_up(request, name)
    async with request_context(request) as current:
        record = (await to_thread(library.store.get, collection, id)).record
        current.ticket.grow_to(size=record.file.bytes)
        entry = await to_thread(library.store.get, collection, id, "file")
    if "file" not in entry.blobs:
        raise NotFoundError(f"The file of {id!r} was not kept. Store it again with keep_file=true.")
    headers = attachment((entry.record.file.name or id).rpartition("/")[2])
    return Response(entry.blobs["file"], headers=headers, media_type=_BYTES)


def _one_of(first: Any, second: Any) -> Any:
    given = [value for value in (first, second) if value not in (None, "")]
    if len(given) > 1:
        raise InputError("`metadata` is given twice. Give it in the query or in the body.")
    return next(iter(given), None)


def _one_each(text: str | None, field: str, uploads: list[Upload]) -> list[Any]:
    try:
        items = from_json(text.encode(errors="replace")) if text else []
    except ValueError:
        items = None
    if text and not (isinstance(items, list) and len(items) == len(uploads)):
        raise InputError(f"`{field}` must be a JSON list of {len(uploads)}: one for each file.")
    return items or []
