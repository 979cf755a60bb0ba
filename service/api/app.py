"""The HTTP application."""

from importlib.metadata import version

from fastapi import FastAPI

from ..auth import Keys
from ..collections.library import Library
from ..engine.engine import Engine
from . import openapi, problems
from .middleware.guard import OPEN_PATHS, Guard
from .middleware.observer import Observer
from .routes import (
    collections,
    comparing,
    components,
    detecting,
    docs,
    jobs,
    locating,
    page,
    previews,
    samples,
    searching,
    shapes,
    status,
    stored,
)

_ROUTERS = (
    shapes.router,
    comparing.router,
    detecting.router,
    components.router,
    previews.router,
    collections.router,
    stored.router,
    searching.router,
    locating.router,
    jobs.router,
    previews.stored_router,
    samples.router,
    status.router,
    page.router,
    docs.router,
)


def create_app(engine: Engine, keys: Keys | None = None, library: Library | None = None) -> FastAPI:
    app = FastAPI(
        title="anypose",
        summary="Point clouds and meshes, in any pose.",
        version=version("anypose"),
        servers=[{"url": "."}],  # so that it holds under a proxy's prefix
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.engine, app.state.library = engine, library
    for router in _ROUTERS:
        app.include_router(router)
    problems.handle_errors(app)
    app.add_middleware(Guard, settings=engine.settings, keys=keys)
    app.add_middleware(Observer)
    openapi.complete(app, OPEN_PATHS)
    return app
