"""The routes for whole collections."""

import asyncio
import io
import threading
from asyncio import to_thread
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import Query, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from ...collections import archive, integrity
from ...collections.answers import CollectionCard, card
from ...collections.checks import check_text
from ...collections.store.records import Collection
from ...errors import BusyError
from ..bodies import chunks
from ..collection_access import attachment, collections_router, library_of, look_up
from ..downloads import download
from ..openapi import ARCHIVE, answers
from ..request_context import request_context
from ..responses import Json
from ..schemas import collections as schemas

router = collections_router()

_GZIP = "application/gzip"
_transfers = threading.Semaphore(2)  # each may hold a whole file in memory, outside the queue


@router.get("", response_model=schemas.Collections)
async def list_collections(request: Request) -> Json:
    """All collections, in the order of their names."""
    store = library_of(request).store
    cards = await to_thread(lambda: [card(store, each) for each in store.catalogue.all()])
    return Json({"collections": cards})


@router.put("/{name}", response_model=CollectionCard)
async def create_collection(
    request: Request, name: str, options: Annotated[schemas.CreateOptions, Query()]
) -> Json:
    """Make an empty collection, unless it is there with these options."""
    return await _card(request, library_of(request).create, name, **dict(options))


@router.get("/{name}", response_model=CollectionCard)
async def get_collection(request: Request, name: str) -> Json:
    """Its count of shapes, its model and its options."""
    return await _card(request, library_of(request).catalogue.get, name)


@router.delete("/{name}", response_model=CollectionCard)
async def delete_collection(
    request: Request, name: str, options: Annotated[schemas.WriteOptions, Query()]
) -> Json:
    """Delete it, with its shapes, files and jobs."""
    return await _card(request, library_of(request).drop, name, options.if_serial)


@router.get("/{name}/export", response_class=Response, responses=answers(_GZIP))
async def export_collection(request: Request, name: str) -> Response:
    """The whole collection at one moment, with its model, as a file for `import`."""
    library, collection = await look_up(request, name)
    blocks, headers = archive.export(library.store, collection), attachment(f"{name}.jsonl.gz")
    seconds = library.engine.settings.export_seconds
    return await download(blocks, _transfer(), _GZIP, headers, seconds)


@router.get("/{name}/check", response_model=integrity.Check)
async def check_collection(request: Request, name: str, after: str = "") -> Json:
    """Read the next few shapes whole, and name those that are damaged."""
    library, collection = await look_up(request, name)
    async with request_context(request) as current:
        work = partial(integrity.check, library.store, collection, check_text(after, "cursor"))
        return Json(await current.call(work))


@router.post("/{name}/import", response_model=schemas.Imported, openapi_extra=ARCHIVE)
async def import_collection(request: Request, name: str) -> Json:
    """Make a new collection from an export, sent as the raw body. It may be of any length."""
    with _transfer():
        library, body = library_of(request), io.BufferedReader(_Body(request))
        collection, left_out = await to_thread(archive.restore, library, name, body)
    return Json({**await to_thread(card, library.store, collection), "left_out": left_out})


async def _card(
    request: Request, work: Callable[..., Collection], *arguments: Any, **options: Any
) -> Json:
    store = library_of(request).store
    return Json(await to_thread(lambda: card(store, work(*arguments, **options))))


@contextmanager
def _transfer() -> Iterator[None]:
    if not _transfers.acquire(blocking=False):
        raise BusyError("Two exports or imports are under way. Try again when one has ended.")
    try:
        yield
    finally:
        _transfers.release()


class _Body(io.RawIOBase):
    """A request's body, for another thread to read as it arrives."""

    def __init__(self, request: Request) -> None:
        self._chunks, self._loop = chunks(request), asyncio.get_running_loop()
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._left:
            chunk = asyncio.run_coroutine_threadsafe(self._receive(), self._loop).result()
            self._left = memoryview(chunk)
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count

    async def _receive(self) -> bytes:
        try:
            return await anext(self._chunks, b"")
        except ClientDisconnect:
            raise HTTPException(408, "The upload stopped before its end. Send it again.") from None
