"""The `anypose-train` command."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..model import load
from ..model.errors import AnyposeError, DeviceError
from ..model.resources import Device, cpu_count
from .console import console
from .presets import PRESETS, TABLE_5, Protocol, parse_changes

if TYPE_CHECKING:
    import torch

app = typer.Typer(
    help="Train, measure and export models.\n\nExit codes: 0 done, 2 the command could not run.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_MODELNET_TERMS = (
    "The weights come from research-only data: ModelNet (Wu et al., CVPR 2015) is for academic "
    "research only."
)

_Data = Annotated[Path, typer.Argument(help="A folder laid out as a ModelNet release is.")]
_Out = Annotated[Path, typer.Option(help="The bundle's folder. Its name is the model's.")]
_Device = Annotated[Device, typer.Option(help="Where the network runs.")]


@app.command()
def fit(
    data: _Data,
    out: _Out,
    task: Annotated[
        Literal["classify"], typer.Option(help="A classifier also embeds.")
    ] = "classify",
    preset: Annotated[
        Literal["compact", "paper"] | None,
        typer.Option(help="Sizes and recipe. Default: those of --from, else compact."),
    ] = None,
    start: Annotated[str, typer.Option("--from", help="A bundle to start from.")] = "scratch",
    minutes: Annotated[float, typer.Option(min=0, help="Fit the schedule to this time.")] = 0,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="With --minutes, whichever ends first.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the weights and every batch.")] = 0,
    protocol: Annotated[Protocol, typer.Option(help="Rotations in training.")] = "so3",
    ablation: Annotated[
        Literal["A", "B", "C", "D", "E", "F", "G", "H"] | None,
        typer.Option(help="A model of the paper's Table 5."),
    ] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=VALUE, for any setting. Repeatable.")
    ] = None,
    terms: Annotated[str | None, typer.Option(help="The data's terms, for the manifest.")] = None,
    device: _Device = "auto",
    workers: Annotated[
        int | None, typer.Option(min=0, help="Processes that prepare batches.")
    ] = None,
) -> None:
    """Train a model and export it. After a kill, the same command resumes."""
    since = time.monotonic()
    with _reporting_errors():
        from ..model.bundle import Bundle
        from . import datasets, loop
        from .export import export
        from .trainer import Run

        bundle = None if start == "scratch" else Bundle.open(start)
        if bundle and not preset:
            manifest = bundle.manifest
            chosen = PRESETS[manifest.training["preset"]]
            chosen = chosen.changed(asdict(manifest.geometry) | manifest.network)
        else:
            chosen = PRESETS[preset or "compact"]
        length = {"epochs": epochs or 0} if epochs or minutes else {}
        chosen = chosen.changed(
            {"seed": seed, "protocol": protocol, **length, **TABLE_5.get(ablation or "", {})}
            | parse_changes(changes or [])
        )
        if not chosen.recipe.epochs and not minutes:
            raise AnyposeError("The run would never end. Give --epochs or --minutes.")
        shapes = datasets.load(data, "train")
        terms = terms or (_MODELNET_TERMS if "modelnet" in shapes.name.lower() else "Not stated.")
        if bundle and bundle.manifest.terms != terms:
            terms += f" It started from {bundle.manifest.name}. {bundle.manifest.terms}"
        origin = bundle.hash if bundle else "scratch"
        run = Run(chosen, str(data.resolve()), shapes.classes, len(shapes), terms, origin, minutes)
        checkpoint = Path(f"{out.resolve()}.checkpoint.pt")
        out.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
        trainer = loop.start_or_resume(run, bundle, checkpoint, _torch_device(device))
        loop.train(trainer, shapes, checkpoint, _share_cores(trainer.device, workers), since)
        print(json.dumps(export(trainer, shapes, out).manifest.figures, indent=2))


@app.command()
def evaluate(
    bundle: Annotated[str, typer.Argument(help="A bundle's folder, or a shipped one's name.")],
    data: _Data,
    protocol: Annotated[Protocol, typer.Option(help="Rotations of the test shapes.")] = "so3",
    seed: Annotated[int, typer.Option(min=0, help="For the rotations.")] = 0,
    split: Annotated[
        Literal["test", "validation"], typer.Option(help="Choose settings on validation.")
    ] = "test",
    stress: Annotated[bool, typer.Option(help="Also measure invariance and rough input.")] = False,
    record: Annotated[bool, typer.Option(help="Keep the figures in the manifest.")] = False,
    device: _Device = "auto",
) -> None:
    """Measure a bundle's ONNX graph, in one pass, and print the figures as JSON."""
    with _reporting_errors():
        from . import datasets, evaluation

        model = load(bundle, device)
        manifest = model.manifest
        shapes = datasets.load(data, "test" if split == "test" else "train")
        if split == "validation":
            _, shapes = shapes.hold_out(manifest.training["recipe"]["validation"])
        figures = evaluation.evaluate(model, shapes, protocol, seed, stress)
        print(json.dumps(figures, indent=2))
        if record:
            kept = manifest.figures | {f"{shapes.name} {split} {protocol}": figures}
            model.bundle.write(model.bundle.folder, replace(manifest, figures=kept), {})


@app.command("export")
def export_checkpoint(
    checkpoint: Annotated[Path, typer.Argument(help="BUNDLE.checkpoint.pt, as `fit` writes it.")],
    out: _Out,
    data: Annotated[Path | None, typer.Option(help="The training data, if it has moved.")] = None,
) -> None:
    """Write a bundle from a checkpoint, finished or not, and check ONNX against torch."""
    with _reporting_errors():
        from . import datasets
        from .export import export
        from .trainer import Trainer

        trainer = Trainer.restore(checkpoint, _torch_device("cpu"))
        shapes = datasets.load(data or Path(trainer.run.data), "train")
        print(json.dumps(export(trainer, shapes, out).manifest.figures, indent=2))


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        console.print(f"anypose-train: {error}. Install anypose with the extra `train`.")
        raise typer.Exit(2) from error
    except (AnyposeError, OSError) as error:
        console.print(f"anypose-train: {error}")
        raise typer.Exit(2) from error


def _torch_device(name: Device) -> "torch.device":
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        raise DeviceError("torch finds no CUDA device. Install a CUDA build, or use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _share_cores(device: "torch.device", workers: int | None) -> int:
    """The number of workers. Geometry is all of a CPU's work beside a GPU, else about a fifth."""
    import torch

    cores = cpu_count()
    if workers is None:
        workers = cores - 1 if device.type == "cuda" else (cores + 3) // 5
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, cores - workers))
    return workers
