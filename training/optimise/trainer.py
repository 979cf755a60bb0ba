"""A network in training: one step at a time, saved and restored whole."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from ...model.errors import AnyposeError
from ...model.network.classifier import Classifier
from ...model.runtime.records import from_json
from ..data.batches import Batch
from ..presets import Preset, Recipe, Task
from .cuda_graphs import Replayed
from .losses import Objective, ownership
from .muon import Muon
from .sharpness import uphill

_WARM_UP = 0.02  # of the run


@dataclass(frozen=True)
class Run:
    """What a run was asked to do. A checkpoint resumes only the same."""

    preset: Preset
    data: str  # the data sets' folders, parted by os.pathsep
    classes: tuple[str, ...]
    shapes: int
    terms: str
    start: str  # the hash of the bundle whose weights it began with, or "scratch"
    minutes: float  # 0 sets no limit
    task: Task = "classify"
    parts: tuple[str, ...] = ()
    others: str = ""  # as `data`
    renames: tuple[str, ...] = ()  # OLD=NEW, for the classes of the others
    teachers: tuple[str, ...] = ()  # their hashes


@dataclass
class Progress:
    step: int = 0
    epochs: float = 0.0
    seconds: float = 0.0
    done: float = 0.0  # share of the schedule
    curve: list[list[float]] = field(default_factory=list)  # epoch, loss, validation figure


class _Learner(nn.ModuleList):
    """The network and its objective, as the one module that processes keep in step."""

    def forward(self, batch: Batch) -> Tensor:
        network, objective = self
        return objective(network, batch)


class Trainer:
    def __init__(self, run: Run, device: torch.device) -> None:
        self.run, self.device, self.progress = run, device, Progress()
        self.recipe = recipe = run.preset.recipe
        torch.manual_seed(recipe.seed)
        preset = run.preset
        self.network = Classifier(preset.network, preset.geometry, len(run.classes), len(run.parts))
        self.objective = Objective(self.network, recipe, ownership(run.classes, run.parts))
        self.modules = _Learner([self.network, self.objective]).to(device)
        self.precision = _precision(device)
        self.optimisers = _optimisers(self.modules, self.network.classify, recipe, self.precision)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.precision == torch.float16)
        self._rate = torch.zeros((), device=device)  # a graph would keep a number as it was
        self._step: Callable[[Batch], Tensor] = self._learn
        if recipe.cuda_graphs and device.type == "cuda":
            if self.scaler.is_enabled() or distributed.is_initialized():
                raise AnyposeError("cuda_graphs needs one process, and a GPU with bfloat16.")
            self._step = Replayed(self._learn)

    @cached_property
    def _shared(self) -> nn.Module:
        return (
            DistributedDataParallel(self.modules) if distributed.is_initialized() else self.modules
        )

    def autocast(self) -> torch.autocast:
        enabled = self.precision is not None
        return torch.autocast(self.device.type, self.precision, enabled, cache_enabled=False)

    def step(self, batch: Batch) -> Tensor:
        """Learn from one batch on the device, and return its loss."""
        torch.manual_seed(hash((self.recipe.seed, self.progress.step)))  # for dropout
        self._rate.fill_(learning_rate(self.recipe, self.progress.done))
        loss = self._step(batch)
        self.progress.step += 1
        return loss

    def _learn(self, batch: Batch) -> Tensor:
        with torch.random.fork_rng(devices=[]):  # on a CPU, a second pass drops the same units
            loss = self._differentiate(batch)
        if self.recipe.sharpness:
            with uphill(self.network, self.recipe.sharpness):
                self._differentiate(batch)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"], group["capturable"] = self._rate, self.device.type == "cuda"
            self.scaler.step(optimiser)
        self.scaler.update()
        return loss

    def _differentiate(self, batch: Batch) -> Tensor:
        self.modules.train().zero_grad()
        with self.autocast():
            loss = self._shared(batch)
        self.scaler.scale(loss).backward()
        return loss.detach()

    def save(self, path: Path) -> None:
        """A kill at any moment leaves the old checkpoint or the new."""
        if not all(parameter.isfinite().all() for parameter in self.modules.parameters()):
            raise AnyposeError("Training diverged. Start again with a lower learning_rate.")
        state = {
            "run": asdict(self.run),
            "progress": asdict(self.progress),
            "modules": self.modules.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "scaler": self.scaler.state_dict(),
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        torch.save(state, partial)
        partial.replace(path)

    @classmethod
    def restore(cls, path: Path, device: torch.device) -> Self:
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            trainer = cls(from_json(Run, state["run"]), device)
        except Exception as error:  # torch names no one type for a file that is not its own
            raise AnyposeError(f"{path} is not a checkpoint of `fit`: {error}") from error
        trainer.progress = Progress(**state["progress"])
        trainer.modules.load_state_dict(state["modules"])
        for optimiser, saved in zip(trainer.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        if state["scaler"]:
            trainer.scaler.load_state_dict(state["scaler"])
        return trainer


def learning_rate(recipe: Recipe, done: float) -> float:
    decay = 1 - done if recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    return recipe.learning_rate * decay * min(1, 0.05 + done / _WARM_UP)


def _optimisers(
    modules: nn.Module, head: nn.Module, recipe: Recipe, precision: torch.dtype | None
) -> list[torch.optim.Optimizer]:
    decay = recipe.weight_decay
    if recipe.optimiser == "adamw":
        return [torch.optim.AdamW(modules.parameters(), weight_decay=decay, fused=True)]
    # Muon suits hidden matrices. Vectors, layers on raw coordinates and the head go to AdamW.
    in_head = set(head.parameters())
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in modules.parameters():
        suits = parameter.ndim == 2 and min(parameter.shape) >= 16 and parameter not in in_head
        (hidden if suits else others).append(parameter)
    return [
        Muon(hidden, decay, torch.bfloat16 if precision == torch.bfloat16 else torch.float32),
        torch.optim.AdamW(others, weight_decay=decay / 5, fused=True),
    ]


def _precision(device: torch.device) -> torch.dtype | None:
    """The half precision that the hardware computes in, if any. Emulating one is slow."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None
