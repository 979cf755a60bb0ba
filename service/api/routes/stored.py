"""The routes for the shapes in a collection. An id may hold `/`, so it always ends the path."""

from asyncio import to_thread
from collections.abc import Callable, Generator
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from pydantic_core import from_json
from starlette.responses import Response

from ....model.errors import InputError
from ....model.sources import ReadOptions
from ...collections.answers import StoredShape, stored_shape
from ...collections.checks import check_id, check_object, parse_object
from ...collections.store.records import Record
from ...engine.admission import Ticket
from ...engine.tasks.storing import Thumbnail
from ...engine.upload import JSON, Stored, Upload
from ...errors import NotFoundError, PreconditionError, problem_of
from ..collection_access import (
    CONDITIONAL,
    attachment,
    collections_router,
    expectation,
    library_of,
    look_up,
)
from ..downloads import download
from ..openapi import METADATA, SHAPE_TO_STORE, SHAPES_TO_STORE, answers
from ..request_context import RequestContext, request_context
from ..responses import Json
from ..schemas import collections as schemas

router = collections_router()

_Put = Annotated[schemas.PutOptions, Query()]
_Write = Annotated[schemas.WriteOptions, Query()]
_SHAPE = "/{name}/shapes/{id:path}"
_BYTES = "application/octet-stream"
_SLICE = 256 << 10  # of a download, which waits in the connection's buffer


@router.get("/{name}/shapes", response_model=schemas.Listing)
async def list_shapes(
    request: Request, name: str, options: Annotated[schemas.ListOptions, Query()]
) -> Json:
    """A page of records."""
    library, collection = await look_up(request, name)
    where = options.conditions().on(collection)
    page = await to_thread(
        library.store.page,
        collection,
        options.limit,
        where,
        options.prefix,
        options.after,
        options.contains,
    )
    shapes = [stored_shape(collection, record) for record in page.records]
    damaged = {"damaged": page.damaged} if page.damaged else {}
    return Json({"shapes": shapes, "total": page.total, "next": page.next, **damaged})


@router.post(
    "/{name}/shapes",
    response_model=schemas.StoredShapes,
    openapi_extra=SHAPES_TO_STORE,
    dependencies=CONDITIONAL,
)
async def put_shapes(request: Request, name: str, options: _Put) -> Json:
    """Store many files, each under its name or its item of `ids`, a JSON list.

    `metadata` is a JSON object for all of them, or a list of one for each. Results are in order,
    and a bad file gets its own `error`.
    """
    async with request_context(request) as current:
        put = await _putter(request, name, options, current)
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
                return put(id, upload, given)
            except (InputError, PreconditionError) as error:
                return {"id": id, "error": problem_of(error)}

        jobs = [
            partial(result, id, upload, given)
            for id, upload, given in zip(ids, uploads, metadata, strict=True)
        ]
        return Json({"results": await current.call_all(jobs)})


@router.put(
    _SHAPE, response_model=StoredShape, openapi_extra=SHAPE_TO_STORE, dependencies=CONDITIONAL
)
async def put_shape(request: Request, name: str, id: str, options: _Put) -> Json:
    """Store a shape, in place of any with that id. It makes the collection if there is none."""
    check_id(id)
    async with request_context(request) as current:
        put = await _putter(request, name, options, current)
        upload = await current.body.upload(options.reading())

        def work() -> StoredShape:
            text = _one_of(options.metadata, current.body.fields.get("metadata"))
            metadata = _one_of(text and parse_object(text, "metadata"), upload.json_key("metadata"))
            return put(id, upload, metadata)

        return _tagged(await current.call(work))


@router.get(_SHAPE, response_model=StoredShape, dependencies=CONDITIONAL)
async def get_shape(request: Request, name: str, id: str, vector: bool = False) -> Response:
    """The record, and with `vector` its embedding."""
    library, collection = await look_up(request, name)
    entry = await to_thread(library.store.get, collection, id)
    answer = stored_shape(collection, entry.record)
    if vector:  # which a reindex changes, under the same tag
        (found,) = entry.vectors.values()
        return Json(answer | {"vector": found.tolist()})
    return _unchanged(request, entry.record) or _tagged(answer)


@router.patch(_SHAPE, response_model=StoredShape, openapi_extra=METADATA, dependencies=CONDITIONAL)
async def set_metadata(request: Request, name: str, id: str, options: _Write) -> Json:
    """Replace all of the shape's metadata."""
    library, collection = await look_up(request, name, options.if_serial)
    async with request_context(request) as current:
        body = await current.body.upload(ReadOptions(JSON))
        given = await to_thread(body.json_key, "metadata")
        arguments = collection, id, check_object(given, "body's `metadata`"), expectation(request)
        record = await to_thread(library.store.set_metadata, *arguments)
    return _tagged(stored_shape(collection, record))


@router.delete(
    _SHAPE, response_model=StoredShape | schemas.DeletedDamaged, dependencies=CONDITIONAL
)
async def delete_shape(request: Request, name: str, id: str, options: _Write) -> Json:
    """Delete the shape, and answer with the record that it had."""
    library, collection = await look_up(request, name, options.if_serial)
    record = await to_thread(library.store.delete, collection, id, expectation(request))
    return Json(stored_shape(collection, record) if record else {"id": id, "damaged": True})


@router.get("/{name}/thumbnails/{id:path}", response_class=Response, responses=answers("image/png"))
async def get_thumbnail(request: Request, name: str, id: str) -> Response:
    """A picture of the shape."""
    library, collection = await look_up(request, name)
    entry = await to_thread(library.store.get, collection, id, "thumbnail", "surface", "camera")
    if unchanged := _unchanged(request, entry.record):
        return unchanged
    if not (png := entry.blobs.get("thumbnail")):
        async with request_context(request) as current:
            sample, camera = Stored(entry.blobs["surface"]), entry.blobs.get("camera", b"")
            png = await current.run(Thumbnail(sample, camera))
    return Response(png, 200, _tag(entry.record.etag), "image/png")


@router.get("/{name}/files/{id:path}", response_class=Response, responses=answers(_BYTES))
async def get_file(request: Request, name: str, id: str) -> Response:
    """The upload, byte for byte."""
    library, collection = await look_up(request, name)
    record, pieces = await to_thread(library.store.open_file, collection, id)
    if not record.file.kept:
        raise NotFoundError(f"The file of {id!r} was not kept. Store it again with keep_file=true.")
    if unchanged := _unchanged(request, record):
        return unchanged
    ticket, room = Ticket(library.engine.admission), ExitStack()
    room.callback(ticket.release)

    def blocks() -> Generator[bytes]:
        for piece in pieces:
            ticket.grow_to(size=len(piece) + min(len(piece), 2 * _SLICE))
            yield from (piece[at : at + _SLICE] for at in range(0, len(piece), _SLICE))

    headers = attachment((record.file.name or id).rpartition("/")[2]) | _tag(record.etag)
    headers["Content-Length"] = str(record.file.bytes)
    return await download(blocks(), room, _BYTES, headers)


async def _putter(
    request: Request, name: str, options: schemas.PutOptions, current: RequestContext
) -> Callable[[str, Upload, Any], StoredShape]:
    """It stores into the collection that was there when the request began, if there was one."""
    library, expected = library_of(request), expectation(request)
    found = await to_thread(library.find, name, options.if_serial)
    given = options.of_storing()
    given |= {"serial": found and found.key, "expected": expected}

    def put(id: str, upload: Upload, metadata: Any) -> StoredShape:
        metadata = check_object({} if metadata is None else metadata, "metadata")
        return library.put(name, id, upload, metadata, current.dispatcher, **given)

    return put


def _tag(etag: str) -> dict[str, str]:
    return {"ETag": etag, "Cache-Control": "private, no-cache"}


def _tagged(answer: StoredShape) -> Json:
    return Json(answer, headers=_tag(answer["etag"]))


def _unchanged(request: Request, record: Record) -> Response | None:
    if (expected := expectation(request)).excludes(record.etag):
        return Response(status_code=304, headers=_tag(record.etag))
    expected.check(record.id, record.etag)
    return None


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
