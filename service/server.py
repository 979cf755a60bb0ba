"""Running the service."""

import gc
import signal
import socket
import sys

import uvicorn

from . import logs
from .api.app import create_app
from .engine import Engine
from .errors import SetupError
from .keys import key_file, required_keys
from .settings import Settings


def serve(settings: Settings) -> None:
    """Listen once everything is warm. On SIGTERM, finish the requests in hand and exit."""
    logs.configure()
    keys = required_keys(settings)
    if keys and not settings.api_key:
        logs.log.info("A key is required. `anypose key` shows it; it is in %s", key_file(settings))
    logs.log.info("Loading. The first start also compiles, which takes a few seconds.")
    with Engine(settings) as engine:
        engine.warm_up()
        config = uvicorn.Config(
            create_app(engine, keys),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
        )
        gc.freeze()  # Numba's many objects would make each full collection a pause
        # Uvicorn raises the signal again once it has drained, which must still end the workers.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with _listen(settings.host, settings.port) as listener:
            address = f"http://{settings.host}:{listener.getsockname()[1]}"
            models = {name: model.session.device for name, model in engine.models.items()}
            logs.log.info("Serving on %s", address, extra={"fields": {"models": models}})
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"{error.strerror}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
