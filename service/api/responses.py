"""JSON answers."""

from typing import Any

from pydantic_core import to_json
from starlette.responses import JSONResponse


class Json(JSONResponse):
    """Routes return this to skip validating, on every request, what tests hold to the schemas."""

    def render(self, content: Any) -> bytes:
        return to_json(content)
