"""What the collection routes share: the library, the check of their addresses, and downloads."""

from asyncio import to_thread
from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

from fastapi import APIRouter, Depends, Header, Request

from ...model.errors import InputError
from ..collections.library import Library
from ..collections.store.expectations import ANY, Expectation
from ..collections.store.records import Collection
from ..errors import UnavailableError
from .routing import Route


def collections_router() -> APIRouter:
    return APIRouter(
        prefix="/v1/collections",
        tags=["collections"],
        route_class=Route,
        dependencies=[Depends(_check_address)],
    )


def library_of(request: Request) -> Library:
    if library := request.app.state.library:
        return library
    raise UnavailableError(
        "This service keeps no collections, since its data folder cannot be written. Start it "
        "with a --data-dir that can."
    )


async def look_up(
    request: Request, name: str, serial: int | None = None
) -> tuple[Library, Collection]:
    library = library_of(request)
    return library, await to_thread(library.catalogue.get, name, serial)


def expectation(request: Request) -> Expectation:
    """A proxy may have marked a tag as weak, and a shell may have eaten its quotes."""

    def tags(header: str) -> frozenset[str]:
        given = ",".join(request.headers.getlist(header)).split(",")
        bare = {tag.strip().removeprefix("W/").strip('"') for tag in given} - {""}
        return frozenset(tag if tag == ANY else f'"{tag}"' for tag in bare)

    one_of = tags("if-match") if "if-match" in request.headers else None
    return Expectation(one_of, tags("if-none-match"))


async def _conditional(
    if_match: Annotated[str | None, Header(description="Only if its `etag` is this.")] = None,
    if_none_match: Annotated[str | None, Header(description="With `*`: only if new.")] = None,
) -> None:
    """Shows the headers in OpenAPI."""


CONDITIONAL = [Depends(_conditional)]


def attachment(name: str) -> dict[str, str]:
    encoded = quote(name, safe="", errors="replace")
    return {
        "Content-Disposition": f"attachment; filename=\"{encoded}\"; filename*=UTF-8''{encoded}"
    }


async def _check_address(request: Request) -> None:
    """Routing puts a stand-in for bytes that are not UTF-8, which would change ids and metadata."""
    for what, key in {"path": "raw_path", "query": "query_string"}.items():
        raw = unquote_to_bytes(request.scope.get(key) or b"")
        if raw.decode(errors="replace").encode() != raw:
            raise InputError(f"The {what} must be percent-encoded UTF-8. Encode its text so.")
