"""The `anypose-train` command. It imports torch late, so that `--help` is quick."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..model.errors import AnyposeError
from ..model.runtime.resources import Device
from ..model.shape import Unit
from .console import say
from .presets import TABLE_5, PresetName, Protocol, Task, parse_changes

app = typer.Typer(
    help="Train, measure and export models.\n\nExit codes: 0 done, 2 the command could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_DATA = "A folder of class folders, or a benchmark's."
_Bundle = Annotated[str, typer.Argument(help="A bundle's folder, or a shipped one's name.")]
_Out = Annotated[Path, typer.Option(help="The bundle's folder. Its name is the model's.")]
_Device = Annotated[Device, typer.Option(help="Where the network runs.")]
_Preset = Annotated[
    PresetName | None,
    typer.Option(help="Sizes and recipe. Default: those of --from, else compact."),
]
_Force = Annotated[bool, typer.Option("--force", help="Replace what another run wrote.")]
_Changes = Annotated[
    list[str] | None, typer.Option("--set", help="NAME=VALUE, for any setting. Repeatable.")
]
_Renames = Annotated[
    list[str] | None,
    typer.Option("--rename", help="OLD=NEW: two names mean one class or part. Repeatable."),
]


@app.command()
def fit(
    data: Annotated[list[Path], typer.Argument(help=f"{_DATA} Several are merged by name.")],
    out: _Out,
    task: Annotated[
        Task, typer.Option(help="A classifier also embeds. `embed` needs no labels.")
    ] = "classify",
    preset: _Preset = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            help="A bundle, or scratch. Default: the shipped classifier; with --preset, scratch.",
        ),
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, help="Fit the schedule to this time.")] = 0,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="With --minutes, whichever ends first.")
    ] = None,
    size: Annotated[
        Unit | None,
        typer.Option(help="Let physical size count. This is the unit of files that state none."),
    ] = None,
    others: Annotated[
        list[Path] | None,
        typer.Option(help="Further shapes, of other classes or without parts. Repeatable."),
    ] = None,
    teachers: Annotated[
        list[str] | None,
        typer.Option("--teacher", help="A classifier's bundle to learn from. Repeatable."),
    ] = None,
    copies: Annotated[
        int, typer.Option(min=1, help="Train so many at once, as OUT-1 and so on, to be teachers.")
    ] = 1,
    renames: _Renames = None,
    seed: Annotated[int, typer.Option(min=0, help="For the weights and every batch.")] = 0,
    protocol: Annotated[Protocol, typer.Option(help="Rotations in training.")] = "so3",
    ablation: Annotated[
        Literal["A", "B", "C", "D", "E", "F", "G", "H"] | None,
        typer.Option(help="A model of the paper's Table 5."),
    ] = None,
    changes: _Changes = None,
    terms: Annotated[str | None, typer.Option(help="The data's terms, for the manifest.")] = None,
    device: _Device = "auto",
    workers: Annotated[
        int | None, typer.Option(min=0, help="Processes that prepare batches.")
    ] = None,
    force: _Force = False,
) -> None:
    """Train a model, export it and write a report. After a kill, the same command resumes."""
    with _reporting_errors():
        from . import fitting
        from .optimise import processes

        settings = {
            "seed": seed,
            "protocol": protocol,
            **({"epochs": epochs} if epochs else {}),
            **({"unit": size, "stretch": 1.05} if size else {}),
            **TABLE_5.get(ablation or "", {}),
            **parse_changes(changes or []),
        }
        request = fitting.Request(
            data,
            out,
            task,
            preset,
            start,
            minutes,
            settings,
            others or (),
            renames or (),
            terms,
            teachers or (),
            force,
        )
        with processes.joined(device) as chosen:
            for bundle in fitting.fit(fitting.copies(request, copies), chosen, workers):
                print(json.dumps(bundle.manifest.figures, indent=2))


@app.command()
def evaluate(
    bundle: _Bundle,
    data: Annotated[Path, typer.Argument(help=_DATA)],
    protocol: Annotated[Protocol, typer.Option(help="Rotations of the test shapes.")] = "so3",
    seed: Annotated[int, typer.Option(min=0, help="For the rotations.")] = 0,
    split: Annotated[
        Literal["test", "validation", "train"], typer.Option(help="Choose settings on validation.")
    ] = "test",
    stress: Annotated[bool, typer.Option(help="Also measure invariance and rough input.")] = False,
    strangers: Annotated[
        Path | None, typer.Option(help="Shapes of other classes, to measure `familiarity` against.")
    ] = None,
    renames: _Renames = None,
    record: Annotated[bool, typer.Option(help="Keep the figures in the manifest.")] = False,
    device: _Device = "auto",
) -> None:
    """Measure a bundle's ONNX graph, in one pass, and print the figures as JSON."""
    with _reporting_errors():
        from ..model.pipeline import Model
        from .data import datasets
        from .data.datasets.splitting import hold_out
        from .evaluate import evaluation
        from .fitting import parse_renames, trained_bundle

        model = Model(trained_bundle(bundle), device)
        manifest = model.manifest
        task: Task = "segment" if manifest.parts else "classify"
        shapes = datasets.load(data, "test" if split == "test" else "train", task)
        if split == "validation":
            _, shapes = hold_out(shapes, manifest.training["recipe"]["validation"])
        trial = evaluation.Trial(model, shapes, protocol, seed)
        figures = evaluation.evaluate(trial, stress, parse_renames(renames or ())).figures
        if strangers:
            figures["strangers"] = evaluation.separation(trial, datasets.load(strangers, "test"))
        print(json.dumps(figures, indent=2))
        if record:
            kept = manifest.figures | {f"{shapes.name} {split} {protocol}": figures}
            model.bundle.write(model.bundle.folder, replace(manifest, figures=kept), {})


@app.command("export")
def export_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="BUNDLE.checkpoint.pt, as `fit` writes it.")],
    out: _Out,
    data: Annotated[
        list[Path] | None, typer.Option(help="The training data, if it has moved. Repeatable.")
    ] = None,
    tokens: Annotated[
        int | None, typer.Option(min=1, help="Serve with so many. Fewer are faster.")
    ] = None,
    average: Annotated[
        str | None, typer.Option(help="The bundle that the run started from, to average with.")
    ] = None,
    force: _Force = False,
) -> None:
    """Write a bundle from a checkpoint, finished or not, and check ONNX against torch."""
    with _reporting_errors():
        from . import fitting

        bundle = fitting.export_checkpoint(checkpoint, out, data or (), tokens, average, force)
        print(json.dumps(bundle.manifest.figures, indent=2))


@app.command("import")
def import_(
    model: Annotated[str, typer.Argument(help="A SigLIP model: its name on the hub, or a folder.")],
    out: _Out,
    force: _Force = False,
) -> None:
    """Make a bundle that names and finds shapes by any words. Needs the extra `words`."""
    with _reporting_errors():
        from .words.importing import import_model

        import_model(model, out, force)


@app.command()
def experiment(
    name: Annotated[
        Literal["protocols", "ablations", "robustness", "saliency"],
        typer.Argument(help="The paper's Table 1, Table 5, Figure 4 or Figure 5."),
    ],
    data: Annotated[Path, typer.Argument(help=_DATA)],
    out: Annotated[Path, typer.Option(help="A folder for NAME.json, NAME.png and the runs.")],
    model: Annotated[
        str | None, typer.Option(help="For the figures. Default: the shipped classifier.")
    ] = None,
    preset: Annotated[PresetName, typer.Option(help="For the tables.")] = "compact",
    epochs: Annotated[int, typer.Option(min=1, help="Of each run, for the tables.")] = 3,
    changes: _Changes = None,
    device: _Device = "auto",
    force: _Force = False,
) -> None:
    """Repeat one of the paper's experiments and plot it. After a kill, it resumes."""
    with _reporting_errors():
        from .evaluate import experiments

        settings = {"epochs": epochs} | parse_changes(changes or [])
        setup = experiments.Setup(data, out, model, preset, settings, device, force)
        print(json.dumps(experiments.run(name, setup), indent=2))


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        say(f"anypose-train: {error}. Install anypose with the extra `train`.")
        raise typer.Exit(2) from error
    except (AnyposeError, OSError) as error:
        say(f"anypose-train: {error}")
        raise typer.Exit(2) from error
