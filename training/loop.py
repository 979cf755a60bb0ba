"""The training loop: its schedule, its checkpoints and its progress bar."""

import itertools
import time
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from rich.progress import Progress as Bar
from torch.utils.data import DataLoader

from ..model.bundle import WEIGHTS, Bundle
from ..model.errors import AnyposeError
from ..model.preparation import warm_up
from .batches import Batches
from .console import console
from .datasets import Dataset
from .inference import infer, unchanged
from .trainer import Run, Trainer

CHECKPOINT_SECONDS = 30
_VALIDATIONS = 20  # in a run, at most
_EXPORT_SECONDS = 30  # kept back from a time budget


def start_or_resume(run: Run, start: Bundle | None, path: Path, device: torch.device) -> Trainer:
    if path.exists():
        trainer = Trainer.restore(path, device)
        finished = trainer.progress.done >= 1
        if trainer.run == run or (
            not finished and replace(trainer.run, minutes=run.minutes) == run
        ):
            console.print(f"Resuming {path} at step {trainer.progress.step:,}")
            trainer.run = run
            return trainer
        if not finished:
            raise AnyposeError(
                f"{path} is an unfinished run with other data or settings. Repeat its command to "
                "resume it, delete it, or choose another --out."
            )
    trainer = Trainer(run, device)
    if start:
        weights = safetensors.torch.load(start.read(WEIGHTS))
        if start.manifest.labels != run.classes:
            weights |= trainer.network.classify.state_dict(prefix="classify.")
        try:
            trainer.network.load_state_dict(weights)
        except RuntimeError as error:
            raise AnyposeError(
                "The network's settings differ from those of the bundle in --from. Leave them as "
                "they are, or train from scratch."
            ) from error
    return trainer


def train(trainer: Trainer, data: Dataset, checkpoint: Path, workers: int, since: float) -> None:
    """Run to the end of the schedule: the epochs or the minutes, whichever come first.

    The minutes count from `since`, a `time.monotonic`, and add up over resumptions.
    """
    preset, progress, minutes = trainer.run.preset, trainer.progress, trainer.run.minutes
    training, validation = data.hold_out(preset.recipe.validation)
    warm_up(preset.geometry)  # compile once, before the workers fork
    held_out = unchanged(validation, preset.geometry)
    batches = Batches(training, preset)
    steps = preset.recipe.epochs * batches.steps_per_epoch
    seconds = max(60 * minutes - _EXPORT_SECONDS, 30 * minutes)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(progress.step),
        num_workers=workers,
        prefetch_factor=8 if workers else None,
        pin_memory=trainer.device.type == "cuda",
    )
    origin, saved, losses = since - progress.seconds, time.monotonic(), []
    with Bar(console=console, transient=True) as bar:
        task = bar.add_task("Training", total=1)
        for patches, labels in loader if progress.done < 1 else ():
            losses.append(trainer.step(patches, labels))
            before, now = progress.done, time.monotonic()
            progress.seconds, progress.epochs = (
                now - origin,
                progress.step / batches.steps_per_epoch,
            )
            by_steps = progress.step / steps if steps else 0.0
            by_time = progress.seconds / seconds if seconds else 0.0
            progress.done = min(1.0, max(before, by_steps, by_time))
            bar.update(task, completed=progress.done)

            due = int(progress.done * _VALIDATIONS) > int(before * _VALIDATIONS)
            if progress.done == 1 or (due and len(losses) >= batches.steps_per_epoch):
                loss = float(torch.stack(losses).mean())
                predicted = infer(trainer.network, held_out)[0].argmax(dim=1).numpy()
                console.print(
                    f"{progress.done:4.0%}  epoch {progress.epochs:.1f}  loss {loss:.3f}  "
                    f"validation {(predicted == validation.labels).mean():.1%}"
                )
                losses.clear()
            if progress.done == 1 or now - saved >= CHECKPOINT_SECONDS:
                trainer.save(checkpoint)
                saved = now
            if progress.done == 1:
                break
