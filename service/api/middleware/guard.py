"""Who may ask: keys, and the Host and Origin checks that keep web pages from a local service."""

import re
from functools import lru_cache
from hmac import compare_digest
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from ...auth import Keys, is_loopback
from ...errors import Problem, problem
from ...settings import Settings
from ..problems import respond
from ..routes import docs, page

OPEN_PATHS = frozenset({*page.FILES, *docs.PATHS, "/livez", "/readyz", "/openapi.json"})
# Any other POST counts as a write, so a new route is closed to the read key until it is listed.
_STORES_NOTHING = re.compile(
    r"/v1/((batch/)?(classify|embed)|segment|orient|compare|detect|components|preview"
    r"|collections/[^/]+/(search|locate|compare/.+))"
)


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings, keys: Keys | None) -> None:
        self._app, self._keys = app, keys
        self._local = is_loopback(settings.host)
        self._allowed = {_host_name(host) for host in settings.allowed_hosts} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if refusal := self._check_hosts(headers) or self._check_key(scope, headers):
                challenge = {"WWW-Authenticate": "Bearer"} if refusal["status"] == 401 else None
                app = respond(refusal, challenge)
        await app(scope, receive, send)

    def _check_hosts(self, headers: Headers) -> Problem | None:
        if not self._local:
            return None
        host, origin = headers.get("host", "localhost"), headers.get("origin")
        if (name := _host_name(host)) not in self._allowed and not is_loopback(name):
            return problem(403, "The Host header is foreign. Allow it with --allowed-hosts.")
        # Another port of this machine is another site.
        if (
            origin
            and origin.partition("://")[2] != host
            and _host_name(origin) not in self._allowed
        ):
            return problem(403, "The Origin header is foreign. Allow it with --allowed-hosts.")
        return None

    def _check_key(self, scope: Scope, headers: Headers) -> Problem | None:
        keys, method, path = self._keys, scope["method"], scope["path"]
        if keys is None or path in OPEN_PATHS:
            return None
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if compare_digest(given, keys.write.encode()):
            return None
        if not keys.read or not compare_digest(given, keys.read.encode()):
            return problem(
                401,
                "The key is missing or wrong. Send it as `Authorization: Bearer KEY`; "
                "`anypose key` on the server shows it.",
            )
        if method in ("GET", "HEAD") or (method == "POST" and _STORES_NOTHING.fullmatch(path)):
            return None
        return problem(403, "The read key cannot change anything. Send the write key.")


@lru_cache(maxsize=64)
def _host_name(address: str) -> str:
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""
