"""The training loop: its schedule, its checkpoints and its progress bar."""

import itertools
import math
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import safetensors.torch
import torch
from rich.progress import Progress as Bar
from torch import Tensor
from torch.utils.data import DataLoader

from ...model.errors import AnyposeError
from ...model.runtime.bundle import WEIGHTS, Bundle
from ..console import console, say
from ..data.batches import Batches
from ..data.datasets.dataset import Dataset
from ..data.datasets.splitting import divide
from ..data.feed import feed
from . import processes
from .side_by_side import SideBySide
from .teachers import Teachers
from .trainer import Progress, Run, Trainer
from .validation import Validation

CHECKPOINT_SECONDS = 30
_VALIDATIONS = 20  # in a run, at most
_PREFETCHED = 512  # views that each worker holds ready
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
    trainers: Mapping[Path, Trainer],
    data: Dataset,
    others: Dataset | None,
    teachers: Teachers,
    workers: int,
    since: float,
) -> None:
    """Run to the end of the schedule: the epochs or the minutes, whichever come first.

    `trainers` are by their checkpoints. All follow the schedule, and learn from the views, of the
    least advanced. The minutes count from `since`, a `time.monotonic`, and add up over resumptions.
    """
    trainers = {path: each for path, each in trainers.items() if each.progress.done < 1}
    if not trainers:
        return
    lead = min(trainers.values(), key=lambda each: each.progress.step)
    preset, progress, (rank, count) = lead.run.preset, lead.progress, processes.place()
    training, held_out, others, _ = divide(data, others, preset.recipe.validation)
    validation = Validation(held_out, preset, lead.run.task)  # compiles, before workers fork
    batches = Batches(training, preset, others)
    per_epoch = math.ceil(batches.steps_per_epoch / count)
    schedule = _Schedule(lead.run, per_epoch, since - progress.seconds)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(progress.step // preset.recipe.echo * count + rank, count),
        num_workers=workers,
        prefetch_factor=max(2, _PREFETCHED // preset.recipe.batch_size) if workers else None,
        # Forked workers share the data and the compiled kernels, where others each get a copy.
        multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        pin_memory=lead.device.type == "cuda",
    )
    prepared = (teachers.teach(batch.to(lead.device)) for batch in loader)
    team, saved, losses = SideBySide([*trainers.values()]), time.monotonic(), []
    with Bar(console=console, transient=True, disable=rank > 0) as bar:
        task = bar.add_task("Training", total=1)
        for batch in feed(prepared, preset, progress.step):
            losses.append(team.step(batch))
            before, now = progress.done, time.monotonic()
            done = processes.leaders(schedule.done(progress, now), lead.device)
            for each in (trainer.progress for trainer in trainers.values()):
                each.seconds, each.done = now - schedule.origin, done
                each.epochs = each.step / per_epoch
            bar.update(task, completed=done)

            due = int(done * _VALIDATIONS) > int(before * _VALIDATIONS)
            if rank == 0 and (done == 1 or (due and len(losses) >= min(per_epoch, 200))):
                _validate([*trainers.values()], torch.stack(losses).mean(dim=0), validation)
                losses.clear()
            if rank == 0 and (done == 1 or now - saved >= CHECKPOINT_SECONDS):
                for checkpoint, trainer in trainers.items():
                    trainer.save(checkpoint)
                saved = now
            if done == 1:
                break


class _Schedule:
    def __init__(self, run: Run, per_epoch: int, origin: float) -> None:
        recipe, self.origin = run.preset.recipe, origin
        least = max(recipe.epochs * per_epoch, recipe.least_steps)
        self._steps = min(least, recipe.most_steps or math.inf)
        seconds = max(60 * run.minutes - _EXPORT_SECONDS, 30 * run.minutes)
        self._end = origin + (seconds or math.inf)
        self._first: tuple[float, float] | None = None

    def done(self, progress: Progress, now: float) -> float:
        """After a step. Loading takes from the time that is left, and skips no warm-up."""
        self._first = start, before = self._first or (now, progress.done)
        spent = (now - start) / (self._end - start) if now < self._end else 1
        by_steps = progress.step / self._steps if self._steps else 0.0
        return min(1.0, max(progress.done, by_steps, 1 - (1 - before) * (1 - spent)))


def _validate(trainers: Sequence[Trainer], losses: Tensor, validation: Validation) -> None:
    for trainer, loss in zip(trainers, losses.tolist(), strict=True):
        progress, figure = trainer.progress, validation.measure(trainer.network)
        progress.curve.append([progress.epochs, loss, figure])
        say(
            f"{progress.done:4.0%}  epoch {progress.epochs:.1f}  loss {loss:.3f}  "
            f"validation {figure:.1%}"
        )
