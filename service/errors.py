"""What can go wrong in the service, and how any error is told: as a problem (RFC 9457)."""

from http import HTTPStatus
from typing import TypedDict

from ..model.errors import AnyposeError, InputError, LimitError, UnknownFormatError


class NotFoundError(AnyposeError):
    """Nothing has that name."""


class BusyError(AnyposeError):
    """The queue is full. The same request may pass in a moment."""


class SetupError(AnyposeError):
    """The service cannot start with these settings."""


class ConflictError(AnyposeError):
    """The request does not fit what is stored."""


class StaleError(ConflictError):
    """A collection was deleted, or changed its model, since it was looked up."""


class PreconditionError(ConflictError):
    """What is stored is not what the writer expected."""


class DamagedError(ConflictError):
    """What is stored cannot be read, or has changed by itself."""


class UnavailableError(AnyposeError):
    """The store cannot be reached."""


class FullError(AnyposeError):
    """The store has no room left."""


STATUS: dict[type[Exception], int] = {
    InputError: 422,
    UnknownFormatError: 415,
    LimitError: 413,
    NotFoundError: 404,
    ConflictError: 409,
    PreconditionError: 412,
    BusyError: 429,
    UnavailableError: 503,
    FullError: 503,
}


class Problem(TypedDict):
    """`detail` names the cause and the remedy."""

    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str) -> Problem:
    text = detail.encode(errors="backslashreplace").decode()
    return Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=text)


def problem_of(error: Exception) -> Problem:
    status = next((STATUS[kind] for kind in type(error).__mro__ if kind in STATUS), 500)
    return problem(status, str(error))
