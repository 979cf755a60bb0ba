"""The routes for long work on a collection."""

from asyncio import to_thread
from functools import partial
from typing import Annotated
from urllib.parse import quote

from fastapi import Query, Request
from starlette.responses import Response

from ...collections.jobs import duplicates
from ...collections.store.job_queue import Job, JobCard
from ..collection_access import attachment, collections_router, library_of, look_up
from ..openapi import answers
from ..request_context import request_context
from ..responses import Json
from ..schemas import collections as schemas
from ..schemas.components import DuplicatesOptions
from ..schemas.searching import ReportOptions
from .comparing import REPORT_POLICY

router = collections_router()

_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


@router.post("/{name}/duplicates", response_model=JobCard, status_code=202)
async def find_duplicates(
    request: Request, name: str, options: Annotated[DuplicatesOptions, Query()]
) -> Json:
    """Start a job that groups the same, mirrored and scaled shapes."""
    library = library_of(request)
    return _accepted(name, await to_thread(library.find_duplicates, name, **dict(options)))


@router.get(
    "/{name}/duplicates",
    response_model=duplicates.Duplicates,
    responses=answers("text/csv", "text/html"),
)
async def get_duplicates(
    request: Request, name: str, options: Annotated[ReportOptions, Query()]
) -> Response:
    """The groups that such a job found."""
    library, collection = await look_up(request, name)
    format = options.format
    async with request_context(request) as current:
        arguments = library.store, collection, options.job, format, current.dispatcher
        report = await current.call(partial(duplicates.report, *arguments))
    headers = {"Content-Security-Policy": REPORT_POLICY}
    if format == "csv":
        headers |= attachment(f"{name} duplicates.csv")
    return Response(report, headers=headers, media_type=_MEDIA_TYPES[format])


@router.post("/{name}/reindex", response_model=JobCard, status_code=202)
async def reindex(request: Request, name: str, model: str | None = None) -> Json:
    """Start a job that embeds the collection with a loaded model, by default the first."""
    return _accepted(name, await to_thread(library_of(request).reindex, name, model))


@router.get("/{name}/jobs", response_model=schemas.Jobs)
async def list_jobs(request: Request, name: str) -> Json:
    """The open jobs, and the last that ended."""
    library, collection = await look_up(request, name)
    jobs = await to_thread(library.store.jobs.all, collection)
    return Json({"jobs": [job.answer() for job in jobs]})


@router.get("/{name}/jobs/{id}", response_model=JobCard)
async def get_job(request: Request, name: str, id: int) -> Json:
    """Its status and progress."""
    library, collection = await look_up(request, name)
    return Json((await to_thread(library.store.jobs.get, collection, id)).answer())


@router.delete("/{name}/jobs/{id}", response_model=JobCard)
async def delete_job(request: Request, name: str, id: int) -> Json:
    """Stop the job, and forget it and its result."""
    library, collection = await look_up(request, name)
    job = await to_thread(library.store.jobs.get, collection, id)
    await to_thread(library.cancel, job)
    return Json(job.answer())


def _accepted(name: str, job: Job) -> Json:
    return Json(job.answer(), 202, {"Location": f"/v1/collections/{quote(name)}/jobs/{job.id}"})
