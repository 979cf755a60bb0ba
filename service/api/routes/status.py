"""The routes that tell of the service itself."""

import asyncio

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import PlainTextResponse

from ..responses import Json
from ..schemas.shapes import Health, Models

router = APIRouter(tags=["service"])


@router.get("/v1/models", response_model=Models)
async def models(request: Request) -> Json:
    """The loaded bundles. The first that does a task is the default for it."""
    return Json(
        {"models": [model.describe() for model in request.app.state.engine.models.values()]}
    )


@router.get("/livez")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def ready(request: Request) -> Health:
    """The store answers. The port opens only once every model has answered a trial shape."""
    if library := request.app.state.library:
        await asyncio.to_thread(library.store.check)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> PlainTextResponse:
    """Prometheus metrics."""
    return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_LATEST)
