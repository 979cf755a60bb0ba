"""Every model of the paper takes real training steps and exports."""

import pytest
import torch

from anypose.training.data import datasets
from anypose.training.data.batches import Batches
from anypose.training.export.export import export
from anypose.training.optimise.trainer import Run, Trainer
from anypose.training.presets import PRESETS, TABLE_5


def trainer_of(preset, shapes):
    run = Run(preset, "", shapes.classes, len(shapes), "", "scratch", 0)
    return Trainer(run, torch.device("cpu"))


@pytest.mark.parametrize("name", ["paper", *TABLE_5])
def test_it_learns_and_exports(name, data, tiny, tmp_path):
    # The ablations switch the paper's own modules, at small sizes.
    changes = {"batch_size": 4} if name == "paper" else tiny | TABLE_5[name]
    preset = PRESETS["paper"].changed(changes | {"dropout": 0})
    shapes = datasets.load(data, "test")
    trainer, batch = trainer_of(preset, shapes), Batches(shapes, preset)[0]
    losses = [trainer.step(batch) for _ in range(3)]
    assert losses[-1] < losses[0]
    assert [key for key, p in trainer.modules.named_parameters() if p.grad is None] == []
    bundle, _ = export(trainer, shapes, None, tmp_path)  # which checks ONNX against torch
    assert bundle.manifest.network.items() >= TABLE_5.get(name, {}).items()


def test_the_ablations_are_all_different_models(data, tiny):
    shapes, seen = datasets.load(data, "test"), set()
    for changes in ({}, *TABLE_5.values()):
        trainer = trainer_of(PRESETS["paper"].changed(tiny | changes), shapes)
        seen.add(frozenset(trainer.modules.state_dict()))
    assert len(seen) == 9
