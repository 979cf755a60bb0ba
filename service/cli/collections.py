"""The commands that talk to a running service."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...model.errors import InputError
from ...model.printing import printable
from ...model.shape import Unit
from ..errors import problem_of
from .common import complain
from .ingest import ingest
from .remote import Name, Url, connected, follow

_AsJson = Annotated[bool, typer.Option("--json", help="The route's body, on one line.")]
_Size = Annotated[float | None, typer.Option(help="A bound on the stored shapes' size.")]
_Tolerance = Annotated[
    str | None, typer.Option(help="The largest distance that is no difference, such as 0.1mm.")
]


def search(
    file: Annotated[Path, typer.Argument(help="The shape to look for, in any pose.")],
    name: Name,
    url: Url = None,
    k: Annotated[int, typer.Option("--k", "-k", help="Results to show.")] = 10,
    verify: Annotated[bool, typer.Option(help="Align the candidates, and rank by that.")] = False,
    candidates: Annotated[int | None, typer.Option(help="How many to align.")] = None,
    tolerance: _Tolerance = None,
    filter: Annotated[str | None, typer.Option(help='JSON, such as {"material": "steel"}.')] = None,
    min_size: _Size = None,
    max_size: _Size = None,
    units: Annotated[
        Unit | None, typer.Option(help="Of those sizes, and of a file that states none.")
    ] = None,
    format: Annotated[str | None, typer.Option(help="Overrides the file's name.")] = None,
    as_json: _AsJson = False,
) -> None:
    """Find the stored shapes most like a file: id, score and, with --verify, verdict and RMSE."""
    options = {"verify": verify, "candidates": candidates, "tolerance": tolerance, "filter": filter}
    sizes = {"min_size": min_size, "max_size": max_size, "units": units}
    with connected(url) as client:
        try:
            body = client.search(name, file, k, None, format=format, **options, **sizes)
        except InputError as error:
            complain(f"{file}: {error}")
            if as_json:
                found = getattr(error, "problem", None) or problem_of(error)
                print(json.dumps({"file": str(file), "error": found}))
            raise typer.Exit(1) from error
    if as_json:
        print(json.dumps({"file": str(file), **body}))
        return
    for hit in body["results"]:
        fit = hit.get("comparison")
        verdict = f"\t{fit['verdict']}\t{fit['rmse']:.3g}" if fit else ""
        print(f"{printable(hit['id'])}\t{hit['score']:.4f}{verdict}")


def collections(url: Url = None, as_json: _AsJson = False) -> None:
    """List a service's collections: name, count and model."""
    with connected(url) as client:
        body = client.collections()
    lines = [f"{c['name']}\t{c['count']}\t{printable(c['model'])}\n" for c in body["collections"]]
    sys.stdout.writelines([json.dumps(body) + "\n"] if as_json else lines)


def collection_duplicates(
    name: Name,
    url: Url = None,
    tolerance: _Tolerance = None,
    csv: Annotated[Path | None, typer.Option(help="Also write the groups here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Also write a page with pictures here.")] = None,
    as_json: _AsJson = False,
) -> None:
    """Group the same, mirrored and scaled shapes of a collection."""
    from .. import reports

    with connected(url) as client:
        job = client.find_duplicates(name, tolerance=tolerance)
        follow(client, name, job, "Comparing")
        body = client.duplicates(name, job=job["id"])
        groups = body["groups"]
        lines = [json.dumps(body)] if as_json else map(printable, reports.as_table(groups))
        sys.stdout.writelines(line + "\n" for line in lines)
        print(reports.summary(groups, body["shapes"]), file=sys.stderr)
        for format, path in {"csv": csv, "html": html}.items():
            if path:
                path.write_bytes(client.duplicates(name, format, job=job["id"]).encode())


def reindex(
    name: Name,
    url: Url = None,
    model: Annotated[str | None, typer.Option(help="One that the service has loaded.")] = None,
) -> None:
    """Embed a collection with another model; by default, the service's first."""
    with connected(url) as client:
        follow(client, name, client.reindex(name, model), "Embedding")
        card = client.collection(name)
    print(f"{name}: {card['count']:,} shapes, embedded by {printable(card['model'])}.")


def export(
    file: Annotated[Path, typer.Argument(help="Such as parts.jsonl.gz. It must not exist yet.")],
    name: Name,
    url: Url = None,
) -> None:
    """Write a whole collection to one file, with its uploads and its model."""
    with connected(url) as client:
        if file.exists():
            raise InputError(f"{file} exists. Give another name, or delete it first.")
        client.export_collection(name, file)


def import_(
    file: Annotated[Path, typer.Argument(help="As `export` wrote it.")],
    name: Name,
    url: Url = None,
) -> None:
    """Make a new collection from an export."""
    with connected(url) as client:
        print(f"{name}: {client.import_collection(name, file)['count']:,} shapes.")


import_.__name__ = "import"  # the command's name

COMMANDS = (ingest, search, collections, collection_duplicates, reindex, export, import_)
