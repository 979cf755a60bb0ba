"""From what a user asked for to a trained, exported and reported model."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from ..model.errors import AnyposeError
from ..model.network.config import NetworkConfig
from ..model.runtime.bundle import Bundle
from . import report
from .console import console
from .data import datasets
from .data.datasets.dataset import Dataset
from .export import export
from .optimise import loop, processes
from .optimise.trainer import Run, Trainer
from .presets import ADAPTING, PRESETS, Preset, Task

_MODELNET_TERMS = (
    "The weights come from research-only data: ModelNet (Wu et al., CVPR 2015) is for academic "
    "research only."
)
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


def fit(request: Request, device: torch.device, workers: int | None) -> Bundle | None:
    """Under `torchrun`, the first process exports, and the others return nothing."""
    since, out = time.monotonic(), request.out.resolve()
    start = _start(request)
    preset = _preset(request, start, {})  # a wrong setting is told before any file is read
    data = datasets.load_all(request.data, "train", request.task)
    if request.task == "classify" and len(data.classes) < 2:
        raise AnyposeError(
            f"{data.name} has one class. Give each class its own folder, or use --task embed."
        )
    minutes, timed = request.minutes, request.minutes or "epochs" in request.changes
    if start and (start.manifest.labels, start.manifest.parts) != (data.classes, data.parts):
        unbounded = {"least_steps": 0, "most_steps": 0} if timed else {}
        preset = _preset(request, start, ADAPTING[request.task] | unbounded)
        if not timed:
            since, minutes = time.monotonic(), max(_LEAST_MINUTES, len(data) / _SHAPES_PER_MINUTE)
    if not preset.recipe.epochs and not minutes:
        raise AnyposeError("The run would never end. Give --epochs or --minutes.")
    run = Run(
        preset,
        _joined(request.data),
        data.classes,
        len(data),
        _terms(request, data, start),
        start.hash if start else "scratch",
        minutes,
        request.task,
        data.parts,
        _joined(request.others),
        tuple(request.renames),
    )
    console.print(f"{len(data):,} shapes, from {start.manifest.name if start else 'scratch'}")
    out.mkdir(parents=True, exist_ok=True)  # fail now, not after the training
    checkpoint, others = Path(f"{out}.checkpoint.pt"), _others(run)
    trainer = loop.start_or_resume(run, start, checkpoint, device)
    loop.train(trainer, data, others, checkpoint, processes.share_cores(device, workers), since)
    return _publish(trainer, data, others, out) if processes.place()[0] == 0 else None


def export_checkpoint(
    checkpoint: Path, out: Path, moved: Sequence[Path], tokens: int | None
) -> Bundle:
    trainer = Trainer.restore(checkpoint, torch.device("cpu"))
    run = trainer.run
    if tokens:
        trainer.run = replace(run, preset=run.preset.changed({"tokens": tokens}))
    data = datasets.load_all(moved or _parted(run.data), "train", run.task)
    return _publish(trainer, data, _others(run), out.resolve())


def parse_renames(pairs: Sequence[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise AnyposeError(f"--rename needs OLD=NEW, not '{wrong[0]}'.")
    return dict(pair.split("=", 1) for pair in pairs)


def _publish(trainer: Trainer, data: Dataset, others: Dataset | None, out: Path) -> Bundle:
    bundle, measured = export.export(trainer, data, others, out)
    page = Path(f"{out}.report.html")
    report.write(page, bundle, measured, trainer.progress.curve, data.skipped)
    console.print(f"Wrote {out} and {page.name}")
    return bundle


def _start(request: Request) -> Bundle | None:
    """Unless told, the shipped classifier, as long as the network is still of its build."""
    if request.start:
        return None if request.start == "scratch" else Bundle.open(request.start)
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


def _terms(request: Request, data: Dataset, start: Bundle | None) -> str:
    terms = request.terms or (_MODELNET_TERMS if "modelnet" in data.name.lower() else "Not stated.")
    if start and start.manifest.terms not in terms:
        terms += f" It started from {start.manifest.name}. {start.manifest.terms}"
    return terms


def _others(run: Run) -> Dataset | None:
    if not run.others:
        return None
    return datasets.load_all(_parted(run.others), "train").renamed(parse_renames(run.renames))


def _joined(paths: Sequence[Path]) -> str:
    return os.pathsep.join(str(path.resolve()) for path in paths)


def _parted(paths: str) -> list[Path]:
    return [Path(path) for path in paths.split(os.pathsep)]
