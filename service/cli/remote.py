"""What the commands that talk to a service share: its address, and following a job."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import progress_bar, reporting_errors

if TYPE_CHECKING:
    from ..client import Client

Name = Annotated[str, typer.Option("--collection", help="The collection's name.")]
Url = Annotated[
    str | None,
    typer.Option(
        envvar="ANYPOSE_URL",
        help="The service; by default, port 8000 here. ANYPOSE_API_KEY gives its key.",
    ),
]


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    from ..client import DEFAULT_URL, Client

    with reporting_errors(), Client(url or DEFAULT_URL) as client:
        yield client


def follow(client: Client, name: str, job: dict[str, Any], title: str) -> None:
    with progress_bar(title) as show:
        client.wait(name, job, lambda now: show(now["done"], now["total"]))
