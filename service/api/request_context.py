"""One request's dealings with the engine: its room in the queue, its tasks and its deadline."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ...model.errors import InputError
from ..engine.admission import Ticket
from ..engine.dispatcher import Dispatcher, outcome
from ..engine.engine import Engine
from ..engine.task import AsJson, Task
from .bodies import Body
from .responses import Json

_PATIENCE = 0.02  # seconds; quicker answers are not worth watching the connection for


@asynccontextmanager
async def request_context(request: Request) -> AsyncIterator[RequestContext]:
    engine: Engine = request.app.state.engine
    engine.admission.check(1, 0)  # a full queue says so before the upload
    context, seconds = RequestContext(request, engine), engine.settings.request_seconds
    try:
        async with asyncio.timeout(seconds):
            yield context
    except TimeoutError:
        raise HTTPException(
            408,
            f"The request took over {seconds:g} s. Send less at a time, or raise "
            "ANYPOSE_REQUEST_SECONDS.",
        ) from None
    except ClientDisconnect:
        raise HTTPException(408, "The client left before the answer was ready.") from None
    finally:
        context.ticket.release(context.dispatcher.cancel())


class RequestContext:
    """Work is dropped if the client leaves before its turn."""

    def __init__(self, request: Request, engine: Engine) -> None:
        self._request, self.engine = request, engine
        self.ticket = Ticket(engine.admission)
        self.dispatcher = Dispatcher(engine, request.scope["timings"])
        self.body = Body(request, engine, self.ticket)

    async def answer(self, task: Task[Any]) -> Response:
        return Response(await self.run(AsJson(task)), media_type=Json.media_type)

    async def run[Result](self, task: Task[Result]) -> Result:
        self.ticket.grow_to(shapes=1)
        if self.engine.admission.shapes == 1:  # the shortcut would block this loop's thread
            return await self.call(partial(self.dispatcher.run, task))
        future = self.dispatcher.submit(task)
        await self._wait([future])
        return future.result()

    async def run_all[Result](self, tasks: Sequence[Task[Result]]) -> list[Result | InputError]:
        self.ticket.grow_to(shapes=len(tasks))
        futures = [self.dispatcher.submit(task) for task in tasks]
        await self._wait(futures)
        return [outcome(future) for future in futures]

    async def call[Result](self, work: Callable[[], Result]) -> Result:
        """For work that uses the store between its tasks. It gets a thread to wait on."""
        return (await self.call_all([work]))[0]

    async def call_all[Result](self, works: Sequence[Callable[[], Result]]) -> list[Result]:
        self.ticket.grow_to(shapes=len(works))
        self.dispatcher.admitted = True
        futures = [self.dispatcher.track(self.engine.threads.submit(work)) for work in works]
        await self._wait(futures)
        return [future.result() for future in futures]

    async def _wait(self, futures: Sequence[Future]) -> None:
        for future in futures:
            if not future.done():
                await self._wait_for(future)

    async def _wait_for(self, future: Future) -> None:
        loop, ended, watchers = asyncio.get_running_loop(), asyncio.Event(), []

        def wake(_: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(ended.set)

        def watch() -> None:
            watchers.append(asyncio.create_task(self._set_on_leaving(ended)))

        future.add_done_callback(wake)
        timer = loop.call_later(_PATIENCE, watch)
        try:
            await ended.wait()
        finally:
            timer.cancel()
            for watcher in watchers:
                watcher.cancel()
        if not future.done():
            raise ClientDisconnect

    async def _set_on_leaving(self, ended: asyncio.Event) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        ended.set()
