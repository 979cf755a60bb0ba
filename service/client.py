"""The service from Python: `Client("http://localhost:8000").classify("chair.stl")`."""

import gzip
import io
import json
import os
import random
import secrets
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx2
import numpy as np
from numpy.typing import ArrayLike

from ..model.errors import AnyposeError, InputError
from .auth import is_loopback
from .collections.checks import LEFT_OUT, check_id, check_name
from .errors import Problem, problem

DEFAULT_URL = "http://127.0.0.1:8000"

Source = Any  # a path, a file's bytes, an (n, 3) array, or a trimesh mesh, cloud or scene
Body = dict[str, Any]

_HEADERS = {"if_match": "If-Match", "if_none_match": "If-None-Match"}
_NUMBERS = ("intrinsics", "viewpoint")  # each is one parameter, parted by commas


class ServiceError(AnyposeError):
    """The service refused the request, or could not be reached (503)."""

    def __init__(self, found: Problem) -> None:
        super().__init__(found["detail"])
        self.problem, self.status = found, found["status"]


class RefusedInputError(ServiceError, InputError):
    """The fault is in what was sent."""


class Client:
    """Each method is a route, and returns its body. Safe to share between threads.

    A source is a file's path, a file's bytes, an (n, 3) array of points, or a trimesh mesh, cloud
    or scene. Further keywords are the route's query parameters, or `if_match` and `if_none_match`.
    With `output`, a method returns the bytes of a file. `key` defaults to ANYPOSE_API_KEY, or else
    ANYPOSE_READ_KEY. While the service's queue is full, a request is sent again for up to
    `patience` seconds.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        key: str | None = None,
        timeout: float = 660,
        patience: float = 300,
    ) -> None:
        key = key or os.environ.get("ANYPOSE_API_KEY") or os.environ.get("ANYPOSE_READ_KEY") or ""
        if not key.strip().isprintable():
            raise InputError("The key holds a line break or control character. Copy it again.")
        try:
            address = httpx2.URL(url if "://" in url else f"http://{url}")
        except httpx2.InvalidURL as error:
            raise InputError(f"The URL is not understood. Give one like {DEFAULT_URL}.") from error
        self._patience = patience
        self._http = httpx2.Client(
            base_url=address,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key.strip() else {},
            timeout=httpx2.Timeout(timeout, connect=10),
            trust_env=not is_loopback(address.host),  # a proxy cannot reach this machine's loopback
        )

    def classify(
        self, source: Source, top_k: int = 5, labels: Sequence[str] | None = None, **options: Any
    ) -> Body:
        """Among `labels`, if the model knows words. A (batch, n, 3) array gives `results`."""
        return self._each("/v1/classify", source, top_k=top_k, labels=labels, **options)

    def embed(self, source: Source, **options: Any) -> Body:
        """A (batch, n, 3) array gives `results`."""
        return self._each("/v1/embed", source, **options)

    def segment(self, source: Source, category: str | None = None, **options: Any) -> Any:
        return self._answer("/v1/segment", [("file", source)], category=category, **options)

    def orient(self, source: Source, **options: Any) -> Any:
        return self._answer("/v1/orient", [("file", source)], **options)

    def compare(self, source: Source, target: Source, **options: Any) -> Any:
        return self._answer("/v1/compare", [("source", source), ("target", target)], **options)

    def detect(self, scan: Source, **options: Any) -> Any:
        return self._answer("/v1/detect", [("file", scan)], **options)

    def components(self, source: Source, **options: Any) -> Any:
        return self._answer("/v1/components", [("file", source)], **options)

    def classify_many(self, sources: Sequence[Source], **options: Any) -> Body:
        return self._json("POST", "/v1/batch/classify", [("file", s) for s in sources], **options)

    def embed_many(self, sources: Sequence[Source], **options: Any) -> Body:
        return self._json("POST", "/v1/batch/embed", [("file", s) for s in sources], **options)

    def models(self) -> Body:
        return self._json("GET", "/v1/models")

    def collections(self) -> Body:
        return self._json("GET", "/v1/collections")

    def collection(self, name: str) -> Body:
        return self._json("GET", _path(name))

    def create_collection(self, name: str, **options: Any) -> Body:
        return self._json("PUT", _path(name), **options)

    def delete_collection(self, name: str, **options: Any) -> Body:
        return self._json("DELETE", _path(name), **options)

    def put(
        self, name: str, id: str, source: Source, metadata: Body | None = None, **options: Any
    ) -> Body:
        path, fields = _path(name, "shapes", id), {"metadata": metadata or {}}
        return self._json("PUT", path, [("file", source)], fields, **options)

    def put_many(
        self,
        name: str,
        sources: Mapping[str, Source],
        metadata: Mapping[str, Body] | None = None,
        **options: Any,
    ) -> Body:
        """Both mappings are by id."""
        fields = {"ids": list(sources), "metadata": [(metadata or {}).get(id) for id in sources]}
        files = [("file", source) for source in sources.values()]
        return self._json("POST", _path(name, "shapes"), files, fields, **options)

    def get(self, name: str, id: str, **options: Any) -> Body:
        return self._json("GET", _path(name, "shapes", id), **options)

    def set_metadata(self, name: str, id: str, metadata: Body, **options: Any) -> Body:
        body = {"metadata": metadata}
        return self._json("PATCH", _path(name, "shapes", id), body=body, **options)

    def delete(self, name: str, id: str, **options: Any) -> Body:
        return self._json("DELETE", _path(name, "shapes", id), **options)

    def page(self, name: str, **options: Any) -> Body:
        return self._json("GET", _path(name, "shapes"), **options)

    def shapes(self, name: str, **options: Any) -> Iterator[Body]:
        """The records of every page."""
        page: Body = {"next": ""}
        while page["next"] is not None:
            page = self.page(name, **{"limit": 1000, **options, "after": page["next"]})
            yield from page["shapes"]

    def thumbnail(self, name: str, id: str) -> bytes:
        return self._send("GET", _path(name, "thumbnails", id)).content

    def file(self, name: str, id: str) -> bytes:
        return self._send("GET", _path(name, "files", id)).content

    def search(
        self,
        name: str,
        source: Source | None = None,
        k: int = 10,
        vector: ArrayLike | None = None,
        **options: Any,
    ) -> Body:
        """By a `source`, a stored `id`, a `vector` or a `text`. `filter` is a dict."""
        queries = source, vector, options.get("id"), options.get("text")
        if sum(query is not None for query in queries) != 1:
            raise InputError("Search by exactly one of a source, an `id`, a `vector` and a `text`.")
        files = [] if source is None else [("file", source)]
        body = None if vector is None else {"vector": vector}
        return self._json("POST", _path(name, "search"), files, body=body, k=k, **options)

    def locate(
        self, name: str, scan: Source, id: str | Sequence[str] | None = None, **options: Any
    ) -> Any:
        """Which stored shapes are in a scan, and their poses. `id` says which to look for."""
        return self._answer(_path(name, "locate"), [("file", scan)], id=id, **options)

    def compare_with(self, name: str, id: str, source: Source, **options: Any) -> Any:
        """Lay the source on a stored shape."""
        return self._answer(_path(name, "compare", id), [("file", source)], **options)

    def compare_stored(self, name: str, source: str, target: str, **options: Any) -> Any:
        """Lay one stored shape on another."""
        return self._answer(_path(name, "compare", target), source=source, **options)

    def find_duplicates(self, name: str, **options: Any) -> Body:
        """Start the job. `wait` for it, and then ask for `duplicates`."""
        return self._json("POST", _path(name, "duplicates"), **options)

    def duplicates(self, name: str, format: str = "json", **options: Any) -> Any:
        """The report; as CSV or HTML, its text."""
        response = self._send("GET", _path(name, "duplicates"), format=format, **options)
        return response.json() if format == "json" else response.text

    def reindex(self, name: str, model: str | None = None) -> Body:
        return self._json("POST", _path(name, "reindex"), model=model)

    def jobs(self, name: str) -> Body:
        return self._json("GET", _path(name, "jobs"))

    def job(self, name: str, id: int) -> Body:
        return self._json("GET", _path(name, "jobs", str(id)))

    def delete_job(self, name: str, id: int) -> Body:
        return self._json("DELETE", _path(name, "jobs", str(id)))

    def wait(self, name: str, job: Body, watch: Callable[[Body], object] | None = None) -> Body:
        """The job when it is done; its error is raised if it fails. `watch` sees it meanwhile."""
        pause = 0.05
        while job["status"] in ("queued", "running"):
            time.sleep(pause := min(1.5 * pause, 1))
            job = self.job(name, job["id"])
            if watch:
                watch(job)
        if job["error"]:
            raise ServiceError(job["error"])
        return job

    def check(self, name: str) -> Iterator[Body]:
        """Read all that is stored, a page at a time. Each is a body of the `check` route."""
        page: Body = {"next": ""}
        while page["next"] is not None:
            yield (page := self._json("GET", _path(name, "check"), after=page["next"]))

    def export_collection(self, name: str, path: str | os.PathLike[str]) -> list[Body]:
        """The file appears only when it is whole. Returns what was damaged, and is left out."""
        partial = Path(path).with_name(f".anypose-{secrets.token_hex(8)}.partial")
        response = self._send("GET", _path(name, "export"), stream=True)
        try:
            with closing(response), self._reaching(), partial.open("xb") as file:
                file.writelines(response.iter_bytes())
                file.flush()
                os.fsync(file.fileno())
            left_out = _left_out(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return left_out

    def import_collection(self, name: str, path: str | os.PathLike[str]) -> Body:
        return self._json("POST", _path(name, "import"), body=Path(path))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _each(self, path: str, source: Source, **options: Any) -> Body:
        if getattr(source, "ndim", None) != 3:
            return self._json("POST", path, [("file", source)], **options)
        return {"results": [self._each(path, cloud, **options) for cloud in source]}

    def _answer(self, path: str, sources: Sequence[tuple[str, Source]] = (), **options: Any) -> Any:
        if options.get("output") in (None, "json"):
            return self._json("POST", path, sources, **options)
        return self._send("POST", path, sources, **options).content

    def _json(self, *arguments: Any, **options: Any) -> Body:
        response = self._send(*arguments, **options)
        if response.headers.get("content-type") != "application/json":
            raise _refusal(response)
        return response.json()

    def _send(
        self,
        method: str,
        path: str,
        sources: Sequence[tuple[str, Source]] = (),
        fields: Body | None = None,
        body: Body | Path | None = None,
        stream: bool = False,
        **options: Any,
    ) -> httpx2.Response:
        sources, units = _unwrapped(sources)
        given = {name: value for name, value in options.items() if value is not None} | units
        if len(labels := given.pop("labels", ())):
            given["label"] = labels
        headers = {header: given.pop(name) for name, header in _HEADERS.items() if name in given}
        query = {name: _parameter(name, value) for name, value in given.items()}
        deadline = time.monotonic() + self._patience
        while True:
            with ExitStack() as opened, self._reaching():
                content: Any = _dump(body) if isinstance(body, dict) else body
                if isinstance(content, Path):
                    content = opened.enter_context(content.open("rb"))
                request = self._http.build_request(
                    method,
                    path,
                    params=query,
                    headers=headers,
                    files=[(field, _file(source, opened)) for field, source in sources] or None,
                    data={name: _dump(value) for name, value in (fields or {}).items()} or None,
                    content=content,
                )
                response = self._http.send(request, stream=stream)
                if response.is_success:
                    return response
                response.read()
            after = response.headers.get("retry-after", "")
            pause = (int(after) if after.isdecimal() else 1) * random.uniform(1, 1.5)
            if response.status_code != 429 or time.monotonic() + pause > deadline:
                raise _refusal(response)
            time.sleep(pause)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.InvalidURL as error:
            raise InputError(f"The request cannot be sent: {error}.") from error
        except httpx2.TransportError as error:
            detail = (
                f"The service at {self._http.base_url.netloc.decode()} does not answer ({error}). "
                "Start it with `anypose serve`, or give another URL."
            )
            raise ServiceError(problem(503, detail)) from error


def _path(name: str, verb: str | None = None, id: str | None = None) -> str:
    """Names are checked here, since `..` in a URL would lead to another route."""
    pieces = [check_name(name), verb, None if id is None else check_id(id)]
    return "/v1/collections/" + "/".join(quote(piece, safe="") for piece in pieces if piece)


def _parameter(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return _dump(value)
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    if name in _NUMBERS:
        return ",".join(map(str, value))
    if not (values := list(value)):  # it would be taken for no choice at all
        raise InputError(f"`{name}` is empty. Give one value or more, or leave it out.")
    return values


def _unwrapped(sources: Sequence[tuple[str, Source]]) -> tuple[list[tuple[str, Source]], Body]:
    """With trimesh's objects as files, in the one unit that a request can give."""
    trimesh, files, units = sys.modules.get("trimesh"), [], None
    for field, source in sources:
        if trimesh and isinstance(source, trimesh.Geometry):
            from ..model.shape import conversion
            from ..model.sources import trimesh_arrays

            points, faces, own = trimesh_arrays(source)
            units, file = units or own, io.BytesIO()
            mesh: Body = {} if faces is None else {"faces": faces}
            np.savez(file, points=points * conversion(own, units), **mesh)
            source = file.getvalue()
        files.append((field, source))
    return files, {"units": units} if units else {}


def _file(source: Source, opened: ExitStack) -> tuple[str, bytes | IO[bytes]]:
    if isinstance(source, bytes):
        return "shape", source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name = path.name.encode(errors="replace").decode()
        return name, opened.enter_context(path.open("rb"))
    file = io.BytesIO()
    try:
        np.save(file, np.asarray(source, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError("Points must be rows of three numbers: x, y and z.") from error
    return "points.npy", file.getvalue()


def _left_out(export: Path) -> list[Body]:
    try:
        with gzip.open(export) as file:
            lines = iter(lambda: file.readline(1 << 20), b"")
            return [json.loads(line)["left_out"] for line in lines if line.startswith(LEFT_OUT)]
    except (EOFError, gzip.BadGzipFile) as error:
        detail = "The export was cut off. Try again; if it lasts, raise ANYPOSE_EXPORT_SECONDS."
        raise ServiceError(problem(503, detail)) from error


def _dump(value: Any) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, np.ndarray | np.generic):
            return item.tolist()
        raise InputError(f"JSON cannot hold a {type(item).__name__}. Give text or a number.")

    return json.dumps(value, default=plain)


def _refusal(response: httpx2.Response) -> ServiceError:
    status = response.status_code
    if response.headers.get("content-type") == "application/problem+json":
        found = response.json()
    else:
        detail = f"The answer was {status}, and not from anypose. Check the URL, and any proxy."
        found = Problem(
            type="about:blank", title=response.reason_phrase, status=status, detail=detail
        )
    return (RefusedInputError if status in (400, 413, 415, 422) else ServiceError)(found)
