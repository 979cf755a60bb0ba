"""The page that shows the OpenAPI file. Its addresses are relative, and its files are our own."""

from importlib.resources import files

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.responses import Response

_TYPES = {"swagger-ui-bundle.js": "text/javascript", "swagger-ui.css": "text/css"}
PATHS = ["/docs", *(f"/{name}" for name in _TYPES)]

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="anypose",
        swagger_js_url="swagger-ui-bundle.js",
        swagger_css_url="swagger-ui.css",
        swagger_favicon_url="web/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},  # it would send the file's address away
    )


def docs_file(request: Request) -> Response:
    name = request.scope["route"].path[1:]
    data = (files("fastapi_swagger.resources") / name).read_bytes()
    return Response(data, headers={"Cache-Control": "max-age=86400"}, media_type=_TYPES[name])


for path in PATHS[1:]:
    router.add_api_route(path, docs_file)
