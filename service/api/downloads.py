"""Long answers, sent a block at a time, so that a slow client costs little."""

import asyncio
from collections.abc import Generator
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import chain

from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from ...model.errors import AnyposeError
from ..logs import log


async def download(
    blocks: Generator[bytes],
    room: AbstractContextManager[object],
    media_type: str,
    headers: dict[str, str],
    seconds: float | None = None,
) -> Response:
    """`room` is held until the answer ends, however it does. Past `seconds` it is cut off."""
    with ExitStack() as held:
        held.enter_context(room)
        held.enter_context(closing(blocks))
        first = await asyncio.to_thread(next, blocks, b"")  # an error can still be told as one
        response = _Download(chain([first], blocks), headers=headers, media_type=media_type)
        response.held, response.seconds = held.pop_all(), seconds
        return response


class _Download(StreamingResponse):
    held: ExitStack
    seconds: float | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        clock = asyncio.get_running_loop().time
        deadline = self.seconds and clock() + self.seconds

        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout_at(deadline):
                await asyncio.sleep(0)  # a send that need not wait would never time out
                await send(message)

        with self.held:
            try:
                await super().__call__(scope, receive, send_in_time)
            except* TimeoutError, ClientDisconnect:
                log.warning("A download was cut off: its client left, or took too long.")
            except* AnyposeError as errors:
                log.warning("A download was cut off. %s", errors.exceptions[0])
