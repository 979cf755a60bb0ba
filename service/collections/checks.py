"""The rules for the names, ids and metadata that users give. The client applies them too."""

import json
import re
from typing import Any

from pydantic_core import from_json

from ...model.errors import InputError, LimitError

MAX_ID_BYTES = 1024
MAX_METADATA_BYTES = 32 << 10
MAX_FIELD_LETTERS = 128
MAX_DEPTH = 32
LEFT_OUT = b'{"left_out":'  # how an export's line about a damaged shape begins
_NAME = re.compile(r"\w[\w .-]{0,63}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} cannot name a collection. Use up to 64 letters, digits, spaces and "
            "`_ . -`, beginning with a letter or digit."
        )
    return name


def check_text(text: str, what: str) -> str:
    if _CONTROL.search(text) or len(text.encode()) > MAX_ID_BYTES:
        raise InputError(
            f"The {what} {text[:80]!r} is not usable. Give up to {MAX_ID_BYTES:,} bytes of UTF-8, "
            "with no control characters."
        )
    return text


def check_id(id: str) -> str:
    if {"", ".", ".."} & set(check_text(id, "id").split("/")):
        raise InputError(
            f"The id {id!r} has a piece that is empty, `.` or `..`, which a URL cannot carry. "
            "Give one such as `brackets/Left v2.stl`."
        )
    return id


def parse_object(text: str, what: str) -> dict[str, Any]:
    """The JSON object that a parameter holds."""
    try:
        return check_object(from_json(text.encode(errors="replace")), what)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(
            f'The {what} is not valid JSON: {error}. Send an object, as in {{"material": "steel"}}.'
        ) from error


def check_object(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'The {what} must be a JSON object, as in {{"material": "steel"}}.')
    if _depth(value) > MAX_DEPTH:
        raise LimitError(f"The {what} is nested more than {MAX_DEPTH} deep. Flatten it.")
    try:
        size = len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
    except ValueError as error:
        raise InputError(f"The {what} holds NaN or an infinity. Send null instead.") from error
    if size > MAX_METADATA_BYTES:
        raise LimitError(
            f"The {what} has {size:,} bytes, and the limit is {MAX_METADATA_BYTES:,}. Send less."
        )
    for name in value:
        if len(name) > MAX_FIELD_LETTERS or "\0" in name:
            raise InputError(
                f"The {what} has a field named {name[:80]!r}. Use a name of up to "
                f"{MAX_FIELD_LETTERS} letters, with no NUL."
            )
    return value


def _depth(value: Any) -> int:
    items = list(value.values()) if isinstance(value, dict) else value
    return 1 + max(map(_depth, items), default=0) if isinstance(items, list) else 0
