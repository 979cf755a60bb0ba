"""The routes that tell of the service itself."""

import asyncio
from typing import Literal, TypedDict

from fastapi import APIRouter, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.responses import PlainTextResponse

from ....model.runtime.bundle import ModelCard
from ..responses import Json

router = APIRouter(tags=["service"])


class Models(TypedDict):
    models: list[ModelCard]


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/v1/models", response_model=Models)
async def models(request: Request) -> Json:
    """The loaded bundles. The first that does a task is the default for it."""
    engine = request.app.state.engine
    return Json({"models": [bundle.card(engine.device) for bundle in engine.bundles.values()]})


@router.get("/livez")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/readyz")
async def ready(request: Request) -> Health:
    """The store answers. The port opens only once the first model has answered a trial shape."""
    if library := request.app.state.library:
        await asyncio.to_thread(library.store.check)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics() -> PlainTextResponse:
    """Prometheus metrics."""
    return PlainTextResponse(generate_latest(), media_type=CONTENT_TYPE_LATEST)
