"""Running the service."""

import gc
import math
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import uvicorn
from fastapi import FastAPI

from . import logs
from .api.app import create_app
from .auth import Keys, is_loopback, key_file, required_keys
from .collections.jobs.runner import Runner
from .collections.library import Library
from .collections.opening import embedded_store, shared_store
from .collections.store.store import Store
from .engine.engine import Engine
from .errors import FullError, SetupError
from .settings import Settings

# Seconds. A proxy must be the one that closes an idle connection, or it may send into a closed one.
_KEEP_ALIVE = 630


def serve(settings: Settings) -> None:
    """Listen once everything is warm. On SIGTERM, finish the requests in hand and exit."""
    logs.configure()
    if settings.database_url and not settings.api_key and _needs_key(settings):
        raise SetupError("Replicas must share their key, so none is made. Set ANYPOSE_API_KEY.")
    keys = required_keys(settings)
    if keys and not settings.api_key:
        logs.log.info("A key is required. `anypose key` shows it; it is in %s", key_file(settings))
    logs.log.info("Loading. The first start also compiles, which takes a few seconds.")
    with running_app(settings, keys) as app:
        config = uvicorn.Config(
            app,
            timeout_keep_alive=_KEEP_ALIVE,
            timeout_graceful_shutdown=math.ceil(settings.grace_seconds),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
        )
        gc.freeze()  # Numba's many objects would make each full collection a pause
        # Uvicorn raises the signal again once it has drained, which must still end the workers.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with _listen(settings) as listener:
            address = f"http://{settings.host}:{listener.getsockname()[1]}"
            models = dict.fromkeys(app.state.engine.bundles, app.state.engine.device)
            logs.log.info("Serving on %s", address, extra={"fields": {"models": models}})
            uvicorn.Server(config).run([listener])


@contextmanager
def running_app(settings: Settings, keys: Keys | None) -> Iterator[FastAPI]:
    """With its store open, its workers warm and its jobs running."""
    with _open_store(settings) as store, Engine(settings) as engine:
        engine.warm_up()
        library = Library(engine, store) if store else None
        with Runner(library) if library else nullcontext():
            yield create_app(engine, keys, library)


def _needs_key(settings: Settings) -> bool:
    return bool(settings.read_key) or not is_loopback(settings.host)


def _open_store(settings: Settings) -> AbstractContextManager[Store | None]:
    """None if no folder was asked for and the default one cannot be written."""
    if settings.database_url:
        return shared_store(settings.database_url)
    try:
        return embedded_store(settings.data_dir)
    except (OSError, FullError) as error:
        reason = error.strerror if isinstance(error, OSError) else "the disk is full"
        cause = f"Collections cannot be kept in {settings.data_dir}: {reason}."
        if "data_dir" in settings.model_fields_set:
            raise SetupError(f"{cause} Give a --data-dir that can be written.") from error
        logs.log.warning("%s Serving without them.", cause)
        return nullcontext()


def _listen(settings: Settings) -> socket.socket:
    """Connections inherit its options."""
    host, port = settings.host, settings.port
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(f"{error.strerror}. Choose another --host or --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # drops a client that has stopped taking its answer
        milliseconds = math.ceil(1000 * settings.stall_seconds)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
    return listener
