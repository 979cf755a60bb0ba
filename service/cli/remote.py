"""What the commands that talk to a service share: its address, and progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .common import reporting_errors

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
def connected(url: str | None) -> Iterator["Client"]:
    from ..client import DEFAULT_URL, Client

    with reporting_errors(), Client(url or DEFAULT_URL) as client:
        yield client


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Call it with what is done and the total. It shows only on a terminal."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(title, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total or None)


def follow(client: "Client", name: str, job: dict[str, Any], title: str) -> None:
    with progress_bar(title) as show:
        client.wait(name, job, lambda now: show(now["done"], now["total"]))
