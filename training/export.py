"""From a checkpoint to a bundle."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from ..model.bundle import GRAPH, WEIGHTS, Bundle, Manifest
from ..model.errors import AnyposeError
from ..model.geometry.patches import Patches, stack
from ..model.network.inputs import PatchTensors
from ..model.runtime import Inference, Session
from .datasets import Dataset
from .inference import unchanged
from .measures import classification_figures
from .readout import Readout
from .trainer import Trainer

_TOLERANCE = 2e-3


def export(trainer: Trainer, data: Dataset, out: Path) -> Bundle:
    """Calibrate on the validation part of `data`, check ONNX against torch, and write."""
    run, preset = trainer.run, trainer.run.preset
    if (data.classes, len(data)) != (run.classes, run.shapes):
        raise AnyposeError(f"{data.name} is not the data that the checkpoint was trained on.")
    training, validation = data.hold_out(preset.recipe.validation)
    shapes, labels = unchanged(validation, preset.geometry), torch.from_numpy(validation.labels)
    readout = Readout(trainer.network, training, shapes, labels, preset.geometry).cpu().eval()
    graph = to_onnx(readout, shapes[0])
    session = Session(graph, shapes[0], "cpu")
    check(session, readout, [shapes[row] for row in np.linspace(0, len(shapes) - 1, 5, dtype=int)])
    scores = np.concatenate([session.run([shape]).scores for shape in shapes])
    manifest = Manifest(
        name=out.resolve().name,
        tasks=("classify", "embed"),
        labels=run.classes,
        geometry=preset.geometry,
        network=asdict(preset.network),
        data=f"{data.name}: {len(training):,} shapes, and {len(validation):,} for validation",
        terms=run.terms,
        training={
            "preset": preset.name,
            "recipe": asdict(preset.recipe),
            "start": run.start,
            "epochs": round(trainer.progress.epochs, 1),
            "minutes": round(trainer.progress.seconds / 60, 1),
        },
        figures={"validation": classification_figures(scores, validation.labels)},
    )
    weights = safetensors.torch.save(trainer.network.state_dict())
    return Bundle.write(out, manifest, {GRAPH: graph, WEIGHTS: weights})


def to_onnx(module: torch.nn.Module, example: Patches) -> bytes:
    """The graph, with a free batch axis."""
    inputs = PatchTensors.of(stack([example] * 3))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tuple(inputs),
            input_names=Patches._fields,
            output_names=Inference._fields,
            dynamic_shapes=(tuple({0: batch} for _ in inputs),),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter notes each node's stack trace, with the paths of whoever exported it.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    return model.SerializeToString()


@torch.no_grad()
def check(session: Session, module: torch.nn.Module, shapes: Sequence[Patches]) -> None:
    """ONNX must agree with torch, on a batch and on one shape alone."""
    expected = module(*PatchTensors.of(stack(shapes)))
    for count in (len(shapes), 1):
        for name, ours, theirs in zip(
            Inference._fields, session.run(shapes[:count]), expected, strict=True
        ):
            gap = np.abs(ours - theirs[:count].numpy()).max()
            if not gap <= _TOLERANCE:
                raise AnyposeError(
                    f"ONNX and torch differ by {gap:.2g} in {name}. Nothing was written."
                )
