"""The class of every route under /v1. It refuses options that the route would not honour."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_origin, get_type_hints

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import QueryParams

from ...model.errors import InputError
from ..options import Expected
from .openapi import body_names


def shapes_router(tag: str = "shapes") -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=Route)


class Route(APIRoute):
    """The query's names come from the endpoint, and the body's from its OpenAPI description.

    FastAPI inspects the options' types anew on each request, which takes a tenth of a small
    request's time. So an endpoint `(request, options)`, which must return a `Response`, is called
    directly, and each query string is parsed once.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        endpoint, hints = self.endpoint, get_type_hints(self.endpoint)
        direct = hints["options"] if hints.keys() == {"request", "options", "return"} else None
        usual, kinds = super().get_route_handler(), _query_types(hints, self.path)
        body = body_names(self.openapi_extra)
        expected = Expected(tuple(kinds), *(body or ((), ())))
        lists = {name for name, kind in kinds.items() if get_origin(kind) is list}

        @lru_cache(maxsize=64)
        def parse(query: bytes) -> Any:
            given = QueryParams(query)
            expected.check_query(given)
            for name, count in Counter(name for name, _ in given.multi_items()).items():
                if count > 1 and name not in lists:
                    raise InputError(f"`{name}` is given {count} times. Give it once.")
            values = {name: given.getlist(name) if name in lists else given[name] for name in given}
            try:
                return direct and direct.model_validate(values)
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None

        async def handle(request: Request) -> Response:
            options = parse(request.scope["query_string"])
            request.scope["expected"] = expected
            if not body:
                await _refuse_body(request, expected)
            return await (endpoint(request, options) if direct else usual(request))

        return handle


def _query_types(hints: dict[str, Any], path: str) -> dict[str, Any]:
    kinds: dict[str, Any] = {}
    for name, kind in hints.items():
        if isinstance(kind, type) and issubclass(kind, BaseModel) and name != "return":
            kinds |= {key: field.annotation for key, field in kind.model_fields.items()}
        elif name not in ("request", "return") and f"{{{name}" not in path:
            kinds[name] = kind
    return kinds


async def _refuse_body(request: Request, expected: Expected) -> None:
    """Some clients always send an empty object."""
    length = int(request.headers.get("content-length", 0))
    if "transfer-encoding" not in request.headers and not length:
        return
    if not 0 < length < 8 or b"".join((await request.body()).split()) not in (b"{}", b"null"):
        options = f" Give its options in the query: {', '.join(expected.query)}."
        raise InputError("This route takes no body." + options * bool(expected.query))
