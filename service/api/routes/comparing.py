"""The route that lays one shape on another."""

from typing import Annotated

from fastapi import Query, Request, Response

from ....model.comparison import Compared
from ....model.matching.scales import read_tolerance
from ....model.render import painting
from ...engine.tasks.comparing import Compare, Report
from ..openapi import TWO_SHAPES, answers
from ..request_context import RequestContext, request_context
from ..routing import shapes_router
from ..schemas.comparing import CompareOptions

router = shapes_router()

REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox"
_MEDIA_TYPES = {name: painting.MEDIA_TYPES[name] for name in ("ply", "glb")} | {"html": "text/html"}
FILES = answers(*_MEDIA_TYPES.values())


@router.post("/compare", response_model=Compared, responses=FILES, openapi_extra=TWO_SHAPES)
async def compare_shapes(request: Request, options: Annotated[CompareOptions, Query()]) -> Response:
    """Lay `source` on `target` from any pose, and say whether and where they differ."""
    async with request_context(request) as current:
        source, target = await current.body.pair(options.reading())
        tolerance = read_tolerance(options.tolerance, options.units)
        task = Compare(source, target, tolerance, options.allow_scale, options.deviations)
        names = source.name or "source", target.name or "target"
        return await answer(current, task, options, names)


async def answer(
    current: RequestContext, task: Compare, options: CompareOptions, names: tuple[str, str]
) -> Response:
    """The comparison, or the file that `output` asks for."""
    if options.output == "json":
        return await current.answer(task)
    body, _, [file] = await current.run(Report(task, (options.output,), names, options.units))
    headers = {"Anypose-Verdict": body["verdict"], "Content-Security-Policy": REPORT_POLICY}
    return Response(file, headers=headers, media_type=_MEDIA_TYPES[options.output])
