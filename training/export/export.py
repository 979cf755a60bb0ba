"""From a checkpoint to a bundle."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from ...model.errors import AnyposeError
from ...model.geometry.patches import Patches, stack
from ...model.network.inputs import PatchTensors
from ...model.pipeline import Model
from ...model.runtime.bundle import GRAPH, WEIGHTS, Bundle, Manifest
from ...model.runtime.session import Session
from ..data.datasets.dataset import Dataset
from ..data.datasets.splitting import divide
from ..evaluate.evaluation import Measured, evaluate
from ..evaluate.evaluation_run import Trial
from ..inference import patches_in
from ..optimise.trainer import Trainer
from .readout import Readout

_TOLERANCE = 2e-3
_OPSET = 18  # CUDA kernels lag behind the newer ones
_TASKS = {"classify": ("classify", "embed"), "segment": ("segment",), "embed": ("embed",)}


def export(
    trainer: Trainer, data: Dataset, others: Dataset | None, out: Path
) -> tuple[Bundle, Measured]:
    """Calibrate on the validation part of `data`, check ONNX against torch, write, and measure."""
    run, preset = trainer.run, trainer.run.preset
    if (data.classes, len(data)) != (run.classes, run.shapes):
        raise AnyposeError(f"{data.name} is not the data that the checkpoint was trained on.")
    training, validation, others, _ = division = divide(data, others, preset.recipe.validation)
    readout = Readout(trainer.network, run, division).cpu().eval()
    rows = np.linspace(0, len(validation) - 1, 5, dtype=int)
    shapes = list(patches_in(validation.take(rows), preset.geometry))
    graph = to_onnx(readout, shapes[0])
    check(Session(graph, shapes[0], "cpu"), readout, shapes)
    manifest = Manifest(
        name=out.resolve().name,
        tasks=_TASKS[run.task],
        labels=() if run.task == "embed" else run.classes,
        parts=run.parts,
        geometry=preset.geometry,
        network=asdict(preset.network),
        data=f"{data.name}: {len(training):,} shapes, and {len(validation):,} for validation"
        + (f"; {others.name}: {len(others):,} further shapes" if others else ""),
        terms=run.terms,
        training={
            "preset": preset.name,
            "recipe": asdict(preset.recipe),
            "start": run.start,
            "epochs": round(trainer.progress.epochs, 1),
            "minutes": round(trainer.progress.seconds / 60, 1),
        },
        figures={},
    )
    weights = safetensors.torch.save(trainer.network.state_dict())
    bundle = Bundle.write(out, manifest, {GRAPH: graph, WEIGHTS: weights})
    measured = evaluate(Trial(Model(bundle, "cpu"), validation))
    manifest = replace(bundle.manifest, figures={"validation": measured.figures})
    return Bundle.write(out, manifest, {}), measured


def to_onnx(readout: Readout, example: Patches) -> bytes:
    """The graph, with a free batch axis."""
    inputs = PatchTensors.of(stack([example] * 3))
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            readout,
            tuple(inputs),
            input_names=Patches._fields,
            output_names=list(readout(*inputs)),
            dynamic_shapes=(tuple({0: batch} for _ in inputs),),
            opset_version=_OPSET,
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
def check(session: Session, readout: Readout, shapes: Sequence[Patches]) -> None:
    """ONNX must agree with torch, on a batch and on one shape alone."""
    expected = readout(*PatchTensors.of(stack(shapes)))
    for count in (len(shapes), 1):
        outputs = session.run(shapes[:count])
        for name, theirs in expected.items():
            gap = np.abs(getattr(outputs, name) - theirs[:count].numpy()).max()
            if not gap <= _TOLERANCE * max(1, theirs.abs().max()):
                raise AnyposeError(
                    f"ONNX and torch differ by {gap:.2g} in {name}. Nothing was written."
                )
