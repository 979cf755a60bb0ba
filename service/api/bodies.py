"""Receiving a request's body, into memory and within the queue's bound on bytes."""

import asyncio
import io
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from ...model.errors import InputError, LimitError
from ...model.sources import ReadOptions
from ..engine.admission import SMALL_BYTES, Ticket
from ..engine.engine import Engine
from ..engine.upload import JSON, Upload
from ..options import Expected

_FORM = "multipart/form-data"
_JSON_SHAPE = re.compile(rb'\s*\{\s*"(?:points|faces|metadata|vector|embedding)"')
_JSON_VALUE = re.compile(rb"\s*[{\[]")
_BREATH = 0.001  # seconds between a large body's chunks, so that other requests get their turns
_MOST_PARTS = 10_000


class Body:
    def __init__(self, request: Request, engine: Engine, ticket: Ticket) -> None:
        self._request, self._engine, self._ticket = request, engine, ticket
        self._expected: Expected = request.scope["expected"]
        self._content_type = request.headers.get("content-type", "").lower()
        self.fields: dict[str, str] = {}  # a multipart body's text fields, once it is read

    async def uploads(self, options: ReadOptions) -> list[Upload]:
        """The shapes in it: each multipart field `file`, or the JSON or raw body itself."""
        if self._content_type.startswith(_FORM):
            return (await self._files(["file"], options))[0]
        body = io.BytesIO()  # its value is not a copy, which would hold up other requests
        await self._receive(body.write)
        if not (data := body.getvalue()):
            raise InputError(
                "The request has no body. Send a file, as in `curl -F file=@part.stl`."
            )
        like_json = _JSON_VALUE if JSON in self._content_type else _JSON_SHAPE
        if not (options.format or self._content_type.startswith("model/")) and like_json.match(
            data
        ):
            options = options._replace(format=JSON)
        return [Upload(data, None, options, expected=self._expected)]

    async def upload(self, options: ReadOptions) -> Upload:
        first, *others = await self.uploads(options)
        if others:
            raise InputError("This route takes one file. Send several to /v1/batch/... instead.")
        return first

    async def pair(self, options: ReadOptions) -> list[Upload]:
        """The multipart fields, or the JSON keys, `source` and `target`."""
        names = ["source", "target"]
        if not self._content_type.startswith(_FORM):
            body = await self.upload(options._replace(format=JSON))
            return [replace(body, key=name) for name in names]
        sources, targets = await self._files(names, options)
        if len(sources + targets) > 2:
            raise InputError("This route takes one `source` and one `target`.")
        return sources + targets

    async def _receive(self, take: Callable[[bytes], object]) -> None:
        engine, size = self._engine, 0
        declared = int(self._request.headers.get("content-length", 0))
        engine.limits.check("upload_bytes", declared)
        engine.admission.check(0, declared, declared > SMALL_BYTES)
        with self._request.scope["timings"].stage("upload"):
            async for chunk in chunks(self._request):
                engine.limits.check("upload_bytes", size := size + len(chunk))
                self._ticket.grow_to(size=size)
                take(chunk)
                if size > SMALL_BYTES and engine.admission.shapes:
                    await asyncio.sleep(_BREATH)

    async def _files(self, names: Sequence[str], options: ReadOptions) -> list[list[Upload]]:
        try:
            form = _Form(self._request.headers["content-type"])
            await self._receive(form.parser.write)
            parts = form.whole()
        except FormParserError as error:
            raise HTTPException(400, f"The multipart body is malformed: {error}") from error
        for name in names:
            if not parts[name] or any(file is None for file, _ in parts[name]):
                raise InputError(
                    f"The form has no file in a field named `{name}`. With curl, that is "
                    f"`-F {name}=@part.stl`, with the @."
                )
        self._expected.check_fields(parts)
        for name in parts.keys() - names:  # a file, as from `curl -F metadata=@part.json`, or text
            self.fields[name] = _text(name, [data for _, data in parts[name]])
        return [
            [Upload(data, file, options, expected=self._expected) for file, data in parts[name]]
            for name in names
        ]


async def chunks(request: Request) -> AsyncIterator[bytes]:
    """The body as it arrives. A sender that stalls is dropped."""
    seconds, stream = request.app.state.engine.settings.stall_seconds, request.stream()
    try:
        while True:
            async with asyncio.timeout(seconds):
                chunk = await anext(stream)
            if not chunk:
                return
            yield chunk
    except TimeoutError:
        detail = f"The upload stopped for {seconds:g} s before its end. Send it again."
        raise HTTPException(408, detail, {"Connection": "close"}) from None


def _text(name: str, values: list[bytes]) -> str:
    if len(values) > 1:
        raise InputError(f"`{name}` is given {len(values)} times. Give it once.")
    if len(values[0]) > SMALL_BYTES:
        raise LimitError(f"The field `{name}` has over {SMALL_BYTES:,} bytes. Send less.")
    try:
        return values[0].decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"The field `{name}` is not UTF-8. Save it as UTF-8.") from None


class _Form:
    """Starlette's parser would put large files on the disk, and copy them back."""

    def __init__(self, content_type: str) -> None:
        self._parts: list[tuple[bytearray, io.BytesIO]] = []
        self._ended = False
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise FormParserError("its content type has no boundary")
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_begin": lambda: self._parts[-1][0].extend(b"\n"),
                "on_header_field": lambda data, a, b: self._parts[-1][0].extend(data[a:b].lower()),
                "on_header_value": lambda data, a, b: self._parts[-1][0].extend(data[a:b]),
                "on_part_data": self._data,
                "on_end": lambda: setattr(self, "_ended", True),
            },
        )

    def whole(self) -> dict[str, list[tuple[str | None, bytes]]]:
        """By field, each part's file name and content."""
        if not self._ended:
            raise FormParserError("it is cut off")
        parts = defaultdict(list)
        for headers, content in self._parts:
            line = headers.partition(b"\ncontent-disposition")[2].partition(b"\n")[0]
            given = parse_options_header(bytes(line))[1]
            if b"name" not in given:
                raise FormParserError("a part has no name")
            try:
                name, file = given[b"name"].decode(), given.get(b"filename")
                parts[name].append((None if file is None else file.decode(), content.getvalue()))
            except UnicodeDecodeError:
                raise FormParserError("a file's or a field's name is not UTF-8") from None
        return parts

    def _begin(self) -> None:
        if len(self._parts) == _MOST_PARTS:
            raise FormParserError(f"it has over {_MOST_PARTS:,} parts")
        self._parts.append((bytearray(), io.BytesIO()))

    def _data(self, data: bytes, start: int, end: int) -> None:
        self._parts[-1][1].write(memoryview(data)[start:end])
