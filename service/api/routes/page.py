"""The web page's own files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import FileResponse

_FOLDER = Path(__file__).parents[2] / "web"
# Stated here, since a system's own table may give a script a type that browsers refuse.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {"Content-Security-Policy": _POLICY, "Cache-Control": "no-cache"}

FILES = {"/": _FOLDER / "index.html"} | {
    f"/{file.relative_to(_FOLDER.parent).as_posix()}": file
    for file in _FOLDER.rglob("*")
    if file.suffix in _TYPES
}

router = APIRouter(include_in_schema=False)


async def page_file(request: Request) -> FileResponse:
    file = FILES[request.scope["route"].path]
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES.get(file.suffix, "text/html"))


for path in FILES:
    router.add_api_route(path, page_file, methods=["GET", "HEAD"])
