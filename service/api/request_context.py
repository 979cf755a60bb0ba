"""One request's dealings with the engine: its room in the queue, body, work and deadline."""

import asyncio
import io
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from tempfile import SpooledTemporaryFile
from time import perf_counter
from typing import TypeVar, cast

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from ...model.errors import InputError
from ...model.shape import Unit
from ..engine.admission import Ticket
from ..engine.engine import SMALL_BYTES, Engine
from ..engine.upload import JSON, Upload
from ..metrics import Timings

_Result = TypeVar("_Result")

_FORM = "multipart/form-data"
_JSON_SHAPE = re.compile(rb'\s*\{\s*"(?:points|faces|metadata|vector|embedding)"')
_JSON_VALUE = re.compile(rb"\s*[{\[]")
_BREATH = 0.001  # seconds between a large body's chunks, so that other requests get their turns
_PATIENCE = 0.02  # seconds; quicker answers are not worth watching the connection for


@asynccontextmanager
async def exchange(request: Request) -> AsyncIterator["Exchange"]:
    engine: Engine = request.app.state.engine
    seconds = engine.settings.request_seconds
    try:
        with Ticket(engine.admission) as ticket:
            ticket.grow_to(shapes=1)
            async with asyncio.timeout(seconds):
                yield Exchange(request, engine, ticket)
    except TimeoutError:
        raise HTTPException(
            408,
            f"The request took over {seconds:g} s. Send less at a time, or raise "
            "ANYPOSE_REQUEST_SECONDS.",
        ) from None
    except ClientDisconnect:
        raise HTTPException(408, "The client left before the answer was ready.") from None


class Exchange:
    def __init__(self, request: Request, engine: Engine, ticket: Ticket) -> None:
        self._request, self._ticket = request, ticket
        self.engine = engine
        self.timings: Timings = request.scope["timings"]
        self.fields: dict[str, str] = {}  # a multipart body's text fields, once it is read

    async def uploads(self, format: str | None, units: Unit | None) -> list[Upload]:
        """The shapes in the body: each multipart field `file`, or the JSON or raw body itself."""
        content_type = self._content_type()
        with self.timings.stage("upload"):
            if content_type.startswith(_FORM):
                return (await self._files(["file"], format, units))[0]
            body = io.BytesIO()  # its value is not a copy, which would hold up other requests
            async for chunk in self._chunks():
                body.write(chunk)
        if not (data := body.getvalue()):
            raise InputError(
                "The request has no body. Send a file, as in `curl -F file=@part.stl`."
            )
        if not format and (_JSON_VALUE if JSON in content_type else _JSON_SHAPE).match(data):
            format = None if content_type.startswith("model/") else JSON
        return [Upload(data, None, format, units)]

    async def upload(self, format: str | None, units: Unit | None) -> Upload:
        first, *others = await self.uploads(format, units)
        if others:
            raise InputError("This route takes one file. Send several to /v1/batch/... instead.")
        return first

    async def pair(self, format: str | None, units: Unit | None) -> list[Upload]:
        """The multipart fields, or the JSON keys, `source` and `target`."""
        names = ["source", "target"]
        if not self._content_type().startswith(_FORM):
            body = await self.upload(JSON, units)
            return [replace(body, key=name) for name in names]
        with self.timings.stage("upload"):
            sources, targets = await self._files(names, format, units)
        if len(sources + targets) > 2:
            raise InputError("This route takes one `source` and one `target`.")
        return sources + targets

    def reserve(self, size: int) -> None:
        """Take room in the queue for an answer of `size` bytes."""
        self._ticket.grow_to(size=size)

    async def run(self, size: int, work: Callable[[], _Result]) -> _Result:
        """Do work on the engine's threads, unless the client leaves before its turn."""
        return (await self.run_all([(size, work)]))[0]

    async def run_all(self, jobs: Sequence[tuple[int, Callable[[], _Result]]]) -> list[_Result]:
        self._ticket.grow_to(shapes=len(jobs))
        queued = perf_counter()

        def timed(work: Callable[[], _Result]) -> _Result:
            self.timings.setdefault("queue", perf_counter() - queued)
            return work()

        futures = [self.engine.submit(size, partial(timed, work)) for size, work in jobs]
        self._ticket.work += futures
        waits = [asyncio.wrap_future(future) for future in futures]
        results = asyncio.gather(*waits) if len(waits) != 1 else waits[0]  # a turn of the loop less
        watcher = None

        def watch() -> None:
            nonlocal watcher
            watcher = asyncio.create_task(self._cancel_on_leaving(results))

        timer = asyncio.get_running_loop().call_later(_PATIENCE, watch)
        try:
            await results
            return [wait.result() for wait in waits]
        except asyncio.CancelledError:
            if watcher and watcher.done():
                raise ClientDisconnect from None
            raise
        finally:
            timer.cancel()
            if watcher:
                watcher.cancel()

    async def _cancel_on_leaving(self, results: asyncio.Future) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        results.cancel()

    def _content_type(self) -> str:
        return self._request.headers.get("content-type", "").lower()

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        declared, size = int(self._request.headers.get("content-length", 0)), 0
        self.engine.limits.check("upload_bytes", declared)
        self._ticket.grow_to(size=declared)
        async for chunk in self._request.stream():
            size += len(chunk)
            if size > declared:  # a chunked upload declares nothing
                self.engine.limits.check("upload_bytes", size)
                self._ticket.grow_to(size=size)
            yield chunk
            if size > SMALL_BYTES and self.engine.admission.shapes > 1:
                await asyncio.sleep(_BREATH)

    async def _files(
        self, names: Sequence[str], format: str | None, units: Unit | None
    ) -> list[list[Upload]]:
        parser = _InMemoryParser(self._request.headers, self._chunks(), max_files=10_000)
        try:
            form = await parser.parse()
        except (MultiPartException, ValueError, LookupError) as error:
            if isinstance(error, InputError):
                raise
            raise HTTPException(400, f"The multipart body is malformed: {error}") from error
        try:
            for name, part in form.items():
                if isinstance(part, str):
                    self.fields[name] = part
                elif name not in names:  # as from `curl -F metadata=@part.json`
                    text = await part.read(SMALL_BYTES)
                    self.fields[name] = text.decode("utf-8-sig", errors="replace")
            found = []
            for name in names:
                files = [file for file in form.getlist(name) if isinstance(file, UploadFile)]
                if not files or len(files) < len(form.getlist(name)):
                    raise InputError(
                        f"The form has no file in a field named `{name}`. With curl, that is "
                        f"`-F {name}=@part.stl`, with the @."
                    )
                found.append([Upload(_value(f), f.filename, format, units) for f in files])
            return found
        finally:
            await form.close()


def _value(part: UploadFile) -> bytes:
    """All of it, with no copy."""
    return cast(io.BytesIO, cast(SpooledTemporaryFile, part.file)._file).getvalue()


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # never: the queue bounds memory, and uploads stay off the disk
