"""Each request's id, Server-Timing header, metrics and log line."""

import re
import secrets
from time import perf_counter

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...errors import problem
from ...logs import log
from ...metrics import REQUESTS, STAGE_SECONDS, Timings
from ..problems import respond

_REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_POLLED = ("/livez", "/readyz", "/metrics")


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        scope["timings"] = timings = Timings()
        start, status = perf_counter(), 0
        stages: dict[str, float] = {}

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                stages.update(timings, total=perf_counter() - start)
                timing = ", ".join(f"{name};dur={1e3 * time:.2f}" for name, time in stages.items())
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", request_id.encode()),
                    (b"server-timing", timing.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, stamped)
        except Exception:
            log.exception("Request failed", extra={"fields": {"id": request_id}})
            if status:
                raise
            detail = f"This is a fault in anypose. The log has it under the id {request_id}."
            await respond(problem(500, detail))(scope, receive, stamped)
        route = getattr(scope.get("route"), "path", "other")  # the pattern, without users' names
        REQUESTS.labels(route, status).inc()
        if route not in _POLLED:
            for stage, seconds in stages.items():
                STAGE_SECONDS.labels(stage).observe(seconds)
            fields = {"id": request_id, "method": scope["method"], "route": route, "status": status}
            fields["ms"] = round(1e3 * stages.get("total", 0), 2)
            log.info("Request", extra={"fields": fields})
