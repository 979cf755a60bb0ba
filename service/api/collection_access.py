"""What the collection routes share: the library, the check of their paths, and downloads."""

from asyncio import to_thread
from urllib.parse import quote, unquote_to_bytes

from fastapi import APIRouter, Depends, Request

from ...model.errors import InputError
from ..collections.library import Library
from ..collections.store.records import Collection
from ..errors import UnavailableError
from .routing import Route


def collections_router() -> APIRouter:
    return APIRouter(
        prefix="/v1/collections",
        tags=["collections"],
        route_class=Route,
        dependencies=[Depends(_check_path)],
    )


def library_of(request: Request) -> Library:
    if library := request.app.state.library:
        return library
    raise UnavailableError(
        "This service keeps no collections, since its data folder cannot be written. Start it "
        "with a --data-dir that can."
    )


async def look_up(request: Request, name: str) -> tuple[Library, Collection]:
    library = library_of(request)
    return library, await to_thread(library.catalogue.get, name)


def attachment(name: str) -> dict[str, str]:
    encoded = quote(name, safe="", errors="replace")
    return {
        "Content-Disposition": f"attachment; filename=\"{encoded}\"; filename*=UTF-8''{encoded}"
    }


async def _check_path(request: Request) -> None:
    """Routing puts a stand-in for bytes that are not UTF-8, and would take two ids for one."""
    raw = unquote_to_bytes(request.scope.get("raw_path") or b"")
    if raw.decode(errors="replace").encode() != raw:
        raise InputError("The path must be percent-encoded UTF-8. Encode the id so.")
