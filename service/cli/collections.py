"""The commands that talk to a running service."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ...model.errors import InputError
from ...model.outputs import Outputs
from ...model.printing import printable
from ...model.sources import ReadOptions
from ..errors import problem_of
from .common import Force, complain, progress_bar, takes_shapes
from .ingest import ingest
from .remote import Name, Url, connected, follow

_AsJson = Annotated[bool, typer.Option("--json", help="The route's body, on one line.")]
_Size = Annotated[
    float | None, typer.Option(help="A bound on the stored shapes' size, in --units.")
]
_Tolerance = Annotated[
    str | None, typer.Option(help="The largest distance that is no difference, such as 0.1mm.")
]


@takes_shapes
def search(
    name: Name,
    file: Annotated[Path | None, typer.Argument(help="The shape to look for, in any pose.")] = None,
    text: Annotated[str | None, typer.Option(help="Words to look for, in place of a file.")] = None,
    url: Url = None,
    k: Annotated[int, typer.Option("--k", "-k", help="Results to show.")] = 10,
    verify: Annotated[bool, typer.Option(help="Align the candidates, and rank by that.")] = False,
    candidates: Annotated[int | None, typer.Option(help="How many to align.")] = None,
    tolerance: _Tolerance = None,
    filter: Annotated[str | None, typer.Option(help='JSON, such as {"material": "steel"}.')] = None,
    min_size: _Size = None,
    max_size: _Size = None,
    as_json: _AsJson = False,
    *,
    reading: ReadOptions,
) -> None:
    """Find the stored shapes most like a file, or words: id, score and, with --verify, verdict,
    RMSE and any component that matched."""
    options = reading._asdict() | {"filter": filter, "min_size": min_size, "max_size": max_size}
    options |= {"verify": verify, "candidates": candidates, "tolerance": tolerance, "text": text}
    query = {"file": str(file)} if file else {"text": text}
    with connected(url) as client:
        if (file is None) == (text is None):
            raise InputError("Give either a file or --text.")
        try:
            body = client.search(name, file, k, None, **options)
        except InputError as error:
            complain(f"{file or text}: {error}")
            if as_json:
                found = getattr(error, "problem", None) or problem_of(error)
                print(json.dumps({**query, "error": found}))
            raise typer.Exit(1) from error
    if as_json:
        print(json.dumps({**query, **body}))
        return
    for hit in body["results"]:
        fit = hit.get("comparison")
        verdict = f"\t{fit['verdict']}\t{fit['rmse']:.3g}" if fit else ""
        used = hit.get("component")
        component = f"\t{used['count']} x {printable(used['name'])}" if used else ""
        print(f"{printable(hit['id'])}\t{hit['score']:.4f}{verdict}{component}")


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
    components: Annotated[bool, typer.Option(help="Also compare assemblies' components.")] = False,
    force: Force = False,
    as_json: _AsJson = False,
) -> None:
    """Group the same, mirrored and scaled shapes of a collection."""
    from .. import reports

    with connected(url) as client:
        (outputs := Outputs("collection-duplicates", force)).check(csv, html)
        job = client.find_duplicates(name, tolerance=tolerance, components=components or None)
        follow(client, name, job, "Comparing")
        body = client.duplicates(name, job=job["id"])
        groups = body["groups"]
        lines = [json.dumps(body)] if as_json else map(printable, reports.as_table(groups))
        sys.stdout.writelines(line + "\n" for line in lines)
        print(reports.summary(groups, body["shapes"]), file=sys.stderr)
        for format, path in {"csv": csv, "html": html}.items():
            if path:
                outputs.write(path, client.duplicates(name, format, job=job["id"]).encode())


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
    file: Annotated[Path, typer.Argument(help="Such as parts.jsonl.gz.")],
    name: Name,
    url: Url = None,
    force: Force = False,
) -> None:
    """Write a whole collection to one file, with its uploads and its model."""
    with connected(url) as client:
        if file.exists() and not (force and file.is_file()):
            raise InputError(f"{file} exists. Give another name, or add --force to replace it.")
        _tell_left_out(client.export_collection(name, file))


def import_(
    file: Annotated[Path, typer.Argument(help="As `export` wrote it.")],
    name: Name,
    url: Url = None,
) -> None:
    """Make a new collection from an export."""
    with connected(url) as client:
        card = client.import_collection(name, file)
    print(f"{name}: {card['count']:,} shapes.")
    _tell_left_out(card["left_out"])


def check(
    name: Annotated[str | None, typer.Option("--collection", help="Default: all of them.")] = None,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="A line for each collection.")] = False,
) -> None:
    """Read all that a service has stored, and name what is damaged. Then the exit code is 1."""
    sound = True
    with connected(url) as client:
        for card in [client.collection(name)] if name else client.collections()["collections"]:
            checked, damaged, model = 0, [], False
            with progress_bar("Checking") as show:
                for page in client.check(card["name"]):
                    damaged += page["damaged"]
                    model |= page["damaged_model"]
                    show(checked := checked + page["checked"], card["count"])
            sound &= not (damaged or model)
            if as_json:
                found = {"checked": checked, "damaged": damaged, "damaged_model": model}
                print(json.dumps({"name": card["name"], **found}))
                continue
            for each in damaged:
                print(f"{card['name']}\t{printable(each['id'])}\t{printable(each['detail'])}")
            print(f"{card['name']}: {checked:,} checked, {len(damaged):,} damaged.")
            if model:
                print(
                    f"{card['name']}: its copy of the model is damaged. Keep serving that bundle "
                    "with --model, or reindex the collection with another."
                )
    raise typer.Exit(not sound)


def _tell_left_out(damaged: list[dict[str, Any]]) -> None:
    for each in damaged:
        what = "The file of " * each["only_file"] + repr(each["id"])
        complain(f"{what} is left out, since it is damaged.")
    if damaged:
        raise typer.Exit(1)


import_.__name__ = "import"  # the command's name

COMMANDS = (ingest, search, collections, collection_duplicates, reindex, export, import_, check)
