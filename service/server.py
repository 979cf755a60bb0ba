"""Running the service."""

import gc
import signal
import sys

import uvicorn

from . import logs
from .api.app import create_app
from .engine import Engine
from .keys import key_file, required_keys
from .settings import Settings


def serve(settings: Settings) -> None:
    """Listen once everything is warm. On SIGTERM, finish the requests in hand and return."""
    logs.configure()
    keys = required_keys(settings)
    if keys and not settings.api_key:
        logs.log.info("A key is required. `anypose key` shows it; it is in %s", key_file(settings))
    with Engine(settings) as engine:
        engine.warm_up()
        app = create_app(engine, keys)
        gc.freeze()  # Numba's many objects would make each full collection a pause
        models = {name: model.session.device for name, model in engine.models.items()}
        address = f"http://{settings.host}:{settings.port}"
        logs.log.info("Serving on %s", address, extra={"fields": {"models": models}})
        # Uvicorn raises the signal again once it has drained, which must still end the workers.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        uvicorn.run(
            app,
            host=settings.host,
            port=settings.port,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
        )
