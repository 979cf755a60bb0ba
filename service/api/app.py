"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI

from ..auth import Keys
from ..collections.library import Library
from ..engine.engine import Engine
from . import openapi, problems
from .middleware.guard import Guard
from .middleware.observer import Observer
from .routes import (
    collections,
    comparing,
    jobs,
    page,
    previews,
    samples,
    searching,
    shapes,
    status,
    stored,
)


def create_app(engine: Engine, keys: Keys | None = None, library: Library | None = None) -> FastAPI:
    app = FastAPI(
        title="anypose",
        summary="Point clouds and meshes, in any pose.",
        version=version("anypose"),
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine, app.state.library = engine, library
    for module in (shapes, comparing, previews, collections, stored, searching, jobs):
        app.include_router(module.router)
    for router in (previews.stored_router, samples.router, status.router, page.router):
        app.include_router(router)
    problems.handle_errors(app)
    app.add_middleware(Guard, settings=engine.settings, keys=keys)
    app.add_middleware(Observer)
    openapi.complete(app)
    return app
