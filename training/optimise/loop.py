"""The training loop: its schedule, its checkpoints and its progress bar."""

import itertools
import math
import time
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from rich.progress import Progress as Bar
from torch.utils.data import DataLoader

from ...model.errors import AnyposeError
from ...model.runtime.bundle import WEIGHTS, Bundle
from ..console import console, say
from ..data.batches import Batches
from ..data.datasets.dataset import Dataset
from ..data.datasets.splitting import divide
from ..data.feed import feed
from . import processes
from .teachers import Teachers
from .trainer import Run, Trainer
from .validation import Validation

CHECKPOINT_SECONDS = 30
_VALIDATIONS = 20  # in a run, at most
_EXPORT_SECONDS = 30  # kept back from a time budget


def start_or_resume(
    run: Run, start: Bundle | None, path: Path, device: torch.device, force: bool
) -> Trainer:
    if path.exists():
        trainer = Trainer.restore(path, device)
        finished = trainer.progress.done >= 1
        if trainer.run == run or (
            not finished and replace(trainer.run, minutes=run.minutes) == run
        ):
            say(f"Resuming {path} at step {trainer.progress.step:,}")
            trainer.run = run
            return trainer
        if not force:
            raise AnyposeError(
                f"{path} is {'a' if finished else 'an unfinished'} run with other data or "
                "settings. Repeat its command, choose another --out, or add --force to replace it."
            )
    trainer = Trainer(run, device)
    if start:
        _take_weights(trainer, start)
    return trainer


def _take_weights(trainer: Trainer, start: Bundle) -> None:
    """All of the bundle's weights, but for heads that were made for something else."""
    run, manifest = trainer.run, start.manifest
    fitting = {
        "classify.": manifest.labels == run.classes,
        "parts.": bool(manifest.parts and run.parts),
        "parts.classify.": manifest.parts == run.parts,
        "size.": manifest.geometry.unit == run.preset.geometry.unit,
    }
    fresh = tuple(head for head, fits in fitting.items() if not fits)
    theirs, own = safetensors.torch.load(start.read(WEIGHTS)), trainer.network.state_dict()
    weights = {name: value for name, value in theirs.items() if not name.startswith(fresh)}
    weights |= {name: value for name, value in own.items() if name.startswith(fresh)}
    try:
        trainer.network.load_state_dict(weights)
    except RuntimeError as error:
        raise AnyposeError(
            "The network's settings differ from those of the bundle in --from. Leave them as "
            "they are, or train from scratch."
        ) from error


def train(
    trainer: Trainer,
    data: Dataset,
    others: Dataset | None,
    teachers: Teachers,
    checkpoint: Path,
    workers: int,
    since: float,
) -> None:
    """Run to the end of the schedule: the epochs or the minutes, whichever come first.

    The minutes count from `since`, a `time.monotonic`, and add up over resumptions.
    """
    preset, progress, minutes = trainer.run.preset, trainer.progress, trainer.run.minutes
    recipe, (rank, count) = preset.recipe, processes.place()
    training, held_out, others, _ = divide(data, others, recipe.validation)
    validation = Validation(held_out, preset, trainer.run.task)  # compiles, before workers fork
    batches = Batches(training, preset, others)
    per_epoch = math.ceil(batches.steps_per_epoch / count)
    steps = min(max(recipe.epochs * per_epoch, recipe.least_steps), recipe.most_steps or math.inf)
    seconds = max(60 * minutes - _EXPORT_SECONDS, 30 * minutes)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(progress.step // recipe.echo * count + rank, count),
        num_workers=workers,
        prefetch_factor=8 if workers else None,
        pin_memory=trainer.device.type == "cuda",
    )
    prepared = (teachers.teach(batch.to(trainer.device)) for batch in loader)
    origin, saved, losses = since - progress.seconds, time.monotonic(), []
    with Bar(console=console, transient=True, disable=rank > 0) as bar:
        task = bar.add_task("Training", total=1)
        for batch in feed(prepared, preset, progress.step) if progress.done < 1 else ():
            losses.append(trainer.step(batch))
            before, now = progress.done, time.monotonic()
            progress.seconds, progress.epochs = now - origin, progress.step / per_epoch
            by_steps = progress.step / steps if steps else 0.0
            by_time = progress.seconds / seconds if seconds else 0.0
            done = min(1.0, max(before, by_steps, by_time))
            progress.done = processes.leaders(done, trainer.device)
            bar.update(task, completed=progress.done)

            last = progress.done == 1
            due = int(progress.done * _VALIDATIONS) > int(before * _VALIDATIONS)
            if rank == 0 and (last or (due and len(losses) >= min(per_epoch, 200))):
                loss, figure = (
                    float(torch.stack(losses).mean()),
                    validation.measure(trainer.network),
                )
                progress.curve.append([progress.epochs, loss, figure])
                say(
                    f"{progress.done:4.0%}  epoch {progress.epochs:.1f}  loss {loss:.3f}  "
                    f"validation {figure:.1%}"
                )
                losses.clear()
            if rank == 0 and (last or now - saved >= CHECKPOINT_SECONDS):
                trainer.save(checkpoint)
                saved = now
            if last:
                break
