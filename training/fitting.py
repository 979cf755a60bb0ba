"""From what a user asked for to a trained, exported and reported model."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from ..model.errors import AnyposeError
from ..model.network.config import NetworkConfig
from ..model.runtime.bundle import WEIGHTS, Bundle
from . import report
from .console import say
from .data import datasets
from .data.datasets.dataset import Dataset
from .export import export
from .export.destination import Destination
from .export.terms import terms_of
from .optimise import loop, processes
from .optimise.teachers import Teachers
from .optimise.trainer import Run, Trainer
from .presets import ADAPTING, PRESETS, Preset, Task

# A run of no given length ends in this time on any machine, sooner on most.
_LEAST_MINUTES, _SHAPES_PER_MINUTE = 4.5, 100


@dataclass(frozen=True)
class Request:
    data: Sequence[Path]
    out: Path
    task: Task = "classify"
    preset: str | None = None
    start: str | None = None  # a bundle or "scratch"
    minutes: float = 0
    changes: Mapping[str, Any] = field(default_factory=dict)
    others: Sequence[Path] = ()
    renames: Sequence[str] = ()
    terms: str | None = None
    teachers: Sequence[str] = ()
    force: bool = False


def fit(requests: Sequence[Request], device: torch.device, workers: int | None) -> list[Bundle]:
    """Several requests learn side by side, from the first one's data, views and teachers.

    Under `torchrun`, the first process exports, and the others return nothing.
    """
    first, since = requests[0], time.monotonic()
    starts, teachers = [*map(_start, requests)], [*map(trained_bundle, first.teachers)]
    _preset(first, starts[0], {})  # a wrong setting is told before any file is read
    data = datasets.load_all(first.data, "train", first.task)
    if first.task == "classify" and len(data.classes) < 2:
        raise AnyposeError(
            f"{data.name} has one class. Give each class its own folder, or use --task embed."
        )
    runs = [_run(each, start, data, teachers) for each, start in zip(requests, starts, strict=True)]
    if runs[0].minutes != first.minutes:  # a limit of ours leaves out the reading of the files
        since = time.monotonic()
    others = _others(runs[0].others, first.renames)
    trainers, destinations = {}, []
    for request, start, run in zip(requests, starts, runs, strict=True):
        out = request.out.resolve()
        destinations.append(Destination.of(out, run, request.force))
        destinations[-1].check()
        say(f"{len(data):,} shapes, from {start.manifest.name if start else 'scratch'}")
        out.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
        checkpoint = Path(f"{out}.checkpoint.pt")
        trainers[checkpoint] = loop.start_or_resume(run, start, checkpoint, device, request.force)
    ensemble = Teachers(teachers, next(iter(trainers.values())))
    loop.train(trainers, data, others, ensemble, processes.share_cores(device, workers), since)
    finished = zip(trainers.values(), destinations, strict=True) if not processes.place()[0] else ()
    return [_publish(trainer, data, others, destination) for trainer, destination in finished]


def copies(request: Request, count: int) -> list[Request]:
    """With first weights of their own, and the bundles OUT-1, OUT-2 and so on."""
    if count == 1:
        return [request]
    out, seed = request.out.resolve(), request.changes.get("seed", 0)
    return [
        replace(request, out=Path(f"{out}-{k + 1}"), changes={**request.changes, "seed": seed + k})
        for k in range(count)
    ]


def _run(request: Request, start: Bundle | None, data: Dataset, teachers: list[Bundle]) -> Run:
    minutes, timed, recipe = request.minutes, request.minutes or "epochs" in request.changes, {}
    if start and (start.manifest.labels, start.manifest.parts) != (data.classes, data.parts):
        recipe = ADAPTING[request.task] | ({"least_steps": 0, "most_steps": 0} if timed else {})
        if not timed:
            minutes = max(_LEAST_MINUTES, len(data) / _SHAPES_PER_MINUTE)
    preset = _preset(request, start, recipe)
    if not preset.recipe.epochs and not minutes:
        raise AnyposeError("The run would never end. Give --epochs or --minutes.")
    return Run(
        preset,
        _joined(request.data),
        data.classes,
        len(data),
        terms_of(request.terms, [*request.data, *request.others], start, teachers),
        start.hash if start else "scratch",
        minutes,
        request.task,
        data.parts,
        _joined(request.others),
        tuple(request.renames),
        tuple(each.hash for each in teachers),
    )


def export_checkpoint(
    checkpoint: Path,
    out: Path,
    moved: Sequence[Path],
    tokens: int | None,
    average: str | None,
    force: bool,
) -> Bundle:
    trainer = Trainer.restore(checkpoint, torch.device("cpu"))
    run = trainer.run
    destination = Destination.of(out.resolve(), run, force)
    destination.check()
    if average:
        _average(trainer, trained_bundle(average))
    if tokens:
        trainer.run = replace(run, preset=run.preset.changed({"tokens": tokens}))
    data = datasets.load_all(moved or _parted(run.data), "train", run.task)
    return _publish(trainer, data, _others(run.others, run.renames), destination)


def _average(trainer: Trainer, start: Bundle) -> None:
    """Halfway back to the first weights is often better than either end."""
    run, manifest = trainer.run, start.manifest
    if (start.hash, manifest.labels, manifest.parts) != (run.start, run.classes, run.parts):
        raise AnyposeError("--average needs the bundle that the run started from, of its classes.")
    own = trainer.network.state_dict()
    for name, theirs in safetensors.torch.load(start.read(WEIGHTS)).items():
        if name in own and theirs.is_floating_point():
            own[name].lerp_(theirs, 0.5)


def trained_bundle(name: str) -> Bundle:
    bundle = Bundle.open(name)
    if bundle.manifest.words:
        raise AnyposeError(f"{name} was imported for words. This needs a bundle that `fit` wrote.")
    return bundle


def parse_renames(pairs: Sequence[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise AnyposeError(f"--rename needs OLD=NEW, not '{wrong[0]}'.")
    return dict(pair.split("=", 1) for pair in pairs)


def _publish(
    trainer: Trainer, data: Dataset, others: Dataset | None, destination: Destination
) -> Bundle:
    destination.check()  # again, as hours may have passed
    bundle, measured = export.export(trainer, data, others, destination.folder)
    destination.finish(report.page(bundle, measured, trainer.progress.curve, data.skipped))
    say(f"Wrote {destination.folder} and {destination.report.name}")
    return bundle


def _start(request: Request) -> Bundle | None:
    """Unless told, the shipped classifier, as long as the network is still of its build."""
    if request.start:
        return None if request.start == "scratch" else trained_bundle(request.start)
    if request.preset:
        return None
    shipped = Bundle.open()
    asked, built = _preset(request, shipped, {}), _preset(replace(request, changes={}), shipped, {})
    return (
        shipped if asked.network == replace(built.network, dropout=asked.network.dropout) else None
    )


def _preset(request: Request, start: Bundle | None, recipe: Mapping[str, Any]) -> Preset:
    preset = PRESETS[request.preset or "compact"]
    if start and not request.preset:
        manifest = start.manifest
        network = asdict(NetworkConfig()) | manifest.network
        preset = PRESETS[manifest.training["preset"]].changed(asdict(manifest.geometry) | network)
    needed = {"contrast": 1} if request.task == "embed" else {}
    length = {"epochs": 0} if request.minutes else {}
    return preset.changed({**needed, **recipe, **length, **request.changes})


def _others(paths: str, renames: Sequence[str]) -> Dataset | None:
    if not paths:
        return None
    return datasets.load_all(_parted(paths), "train").renamed(parse_renames(renames))


def _joined(paths: Sequence[Path]) -> str:
    return os.pathsep.join(str(path.resolve()) for path in paths)


def _parted(paths: str) -> list[Path]:
    return [Path(path) for path in paths.split(os.pathsep)]
