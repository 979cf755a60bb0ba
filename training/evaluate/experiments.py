"""The paper's experiments. Each gives figures and a plot."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...model import load
from ...model.outputs import Outputs
from ...model.runtime.resources import Device
from .. import fitting
from ..data import augmentation, datasets
from ..data.datasets.dataset import Dataset
from ..data.datasets.splitting import at_most
from ..optimise import processes
from ..presets import TABLE_5
from . import plots
from .evaluation import accuracy
from .evaluation_run import Trial
from .measures import rounded

_SEEDS = 3  # runs of the full model, for the spread between seeds
_SIGMAS = (0, 0.01, 0.02, 0.03, 0.04, 0.05)
_OUTLIERS = (0, 0.01, 0.02, 0.05, 0.1, 0.2)
_SHOWN, _POSES = 6, 3

_Result = tuple[dict[str, Any], bytes]


@dataclass(frozen=True)
class Setup:
    data: Path
    out: Path
    model: str | None
    preset: str
    changes: Mapping[str, Any]
    device: Device
    force: bool = False

    @cached_property
    def test(self) -> Dataset:
        return datasets.load(self.data, "test")

    def given(self) -> Trial:
        return Trial(load(self.model, self.device), self.test)

    def trained(self, name: str, **changes: Any) -> Trial:
        """A model trained from scratch. Its checkpoint spares a second command the work."""
        out, changes = self.out / name, {**self.changes, **changes}
        request = fitting.Request(
            [self.data], out, preset=self.preset, changes=changes, force=self.force
        )
        with processes.joined(self.device) as device:
            fitting.fit([request], device, None)
        return Trial(load(out, self.device), self.test)


def run(name: str, setup: Setup) -> dict[str, Any]:
    outputs = Outputs("anypose-train experiment", setup.force)
    record, picture = setup.out / f"{name}.json", setup.out / f"{name}.png"
    outputs.check(record, picture)
    figures, plot = _EXPERIMENTS[name](setup)
    outputs.write(record, json.dumps(figures, indent=2).encode() + b"\n")
    outputs.write(picture, plot)
    return figures


def _protocols(setup: Setup) -> _Result:
    upright, free = setup.trained("upright", protocol="z"), setup.trained("full-0", seed=0)
    trials = {"z/z": replace(upright, protocol="z"), "z/SO(3)": upright, "SO(3)/SO(3)": free}
    figures = rounded(**{name: accuracy(trial) for name, trial in trials.items()})
    return figures, plots.dots("Accuracy, by rotations in training/test", figures)


def _ablations(setup: Setup) -> _Result:
    runs: dict[str, dict[str, Any]] = {f"full-{seed}": {"seed": seed} for seed in range(_SEEDS)}
    runs |= TABLE_5
    figures = rounded(**{name: accuracy(setup.trained(name, **runs[name])) for name in runs})
    spread = list(figures.values())[:_SEEDS]
    return figures, plots.dots("Accuracy. Grey: the full model's seeds", figures, spread)


def _robustness(setup: Setup) -> _Result:
    trial = setup.given()
    changes = {
        "noise": [partial(augmentation.add_noise, sigma=sigma) for sigma in _SIGMAS[1:]],
        "outliers": [partial(augmentation.add_outliers, share=share) for share in _OUTLIERS[1:]],
    }
    noise, outliers = (
        [round(accuracy(trial, change), 4) for change in (None, *each)] for each in changes.values()
    )
    panels: dict[str, plots.Series] = {
        "Accuracy under Gaussian noise": ("sigma, in radii", _SIGMAS, noise),
        "Accuracy with outliers": ("added points, as a share", _OUTLIERS, outliers),
    }
    figures = {
        name: dict(zip(map(str, x), y, strict=True))
        for name, (_, x, y) in zip(changes, panels.values(), strict=True)
    }
    return figures, plots.lines(panels)


def _saliency(setup: Setup) -> _Result:
    trial = setup.given()
    trial = replace(trial, data=at_most(trial.data, 1))
    clouds: list[list[np.ndarray]] = [[] for _ in trial.data.examples]
    for draw in range(_POSES):
        for poses, analysis in zip(clouds, trial.analyses(draw=draw, whole=True), strict=True):
            assert analysis.located
            points, _ = augmentation.unit_sphere(analysis.located.shape.points)
            poses.append(np.column_stack([points, analysis.classification()["saliency"]]))
    gaps = np.array([np.ptp(np.array(poses)[..., 3], axis=0).mean() for poses in clouds])
    figures = rounded(shapes=len(gaps), mean_gap_between_poses=gaps.mean(), worst_shape=gaps.max())
    shown = np.linspace(0, len(clouds), _SHOWN, endpoint=False, dtype=int)
    return figures, plots.gallery({trial.data.examples[row].category: clouds[row] for row in shown})


_EXPERIMENTS: dict[str, Callable[[Setup], _Result]] = {
    "protocols": _protocols,
    "ablations": _ablations,
    "robustness": _robustness,
    "saliency": _saliency,
}
