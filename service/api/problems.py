"""Errors as application/problem+json (RFC 9457)."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from ...model.errors import AnyposeError
from ..errors import Problem, problem, problem_of
from .responses import Json

MEDIA_TYPE = "application/problem+json"


def respond(found: Problem, headers: Mapping[str, str] | None = None) -> Response:
    retry = {"Retry-After": "1"} if found["status"] in (429, 503) else {}
    return Json(found, found["status"], {**retry, **(headers or {})}, MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(AnyposeError)
    async def known(_: Request, error: AnyposeError) -> Response:
        return respond(problem_of(error))

    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> Response:
        detail = error.detail
        if detail == HTTPStatus(error.status_code).phrase:
            detail = "There is no such route and method. /docs lists those that there are."
        return respond(problem(error.status_code, detail), error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        causes = (f"{cause['loc'][-1]}: {cause['msg']}." for cause in error.errors())
        return respond(problem(422, " ".join(causes)))
