"""A quicker way into the routes that must answer in a millisecond or two."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError
from starlette.datastructures import QueryParams


class OptionsRoute(APIRoute):
    """For an endpoint `(request, options)` that returns a response.

    FastAPI inspects the options' types anew on each request, which takes a tenth of a small
    request's time. Clients repeat their query strings, so here each is parsed once.
    """

    def get_route_handler(self) -> Callable[[Request], Any]:
        endpoint, kind = self.endpoint, get_type_hints(self.endpoint)["options"]

        @lru_cache(maxsize=64)
        def parse(query: bytes) -> Any:
            try:
                return kind.model_validate(dict(QueryParams(query)))
            except ValidationError as error:
                raise RequestValidationError(error.errors()) from None

        async def handle(request: Request) -> Response:
            return await endpoint(request, parse(request.scope["query_string"]))

        return handle
