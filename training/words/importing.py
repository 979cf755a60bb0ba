"""From a SigLIP model to a bundle that knows words."""

import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from rich.progress import Progress
from torch import Tensor

from ...model.errors import AnyposeError
from ...model.geometry.kernel import Floats
from ...model.geometry.summary import measure
from ...model.runtime.bundle import GRAPH, Bundle, Manifest
from ...model.runtime.session import open_graph
from ...model.samples import sample_mesh
from ...model.shape import Shape
from ...model.words.lexicon import Lexicon, unit
from ...model.words.settings import (
    IMAGE,
    IMAGE_GPU,
    TEXT,
    TOKENIZER,
    TYPICAL,
    VECTORS,
    WordsSettings,
)
from ...model.words.towers import ImageTower, TextTower
from ...model.words.views import views_of
from ..console import console, say
from ..data import synthetic
from .graphs import image_graph, spreads_of, text_graph
from .names import NAMES
from .siglip import Siglip, load_siglip

_LEAST_COSINE = 0.99  # between a graph's vector and torch's
_NAMES_A_STEP = 16
_GENERATED = 48  # shapes, whose mean is the typical look


@torch.no_grad()
def import_model(source: str, out: Path, force: bool = False) -> Bundle:
    if out.exists() and not (out.is_dir() and (force or not any(out.iterdir()))):
        raise AnyposeError(f"{out} exists. Choose another folder, or add --force to replace it.")
    siglip = load_siglip(source)
    model, config = siglip.model, siglip.model.config.vision_config
    settings = WordsSettings(
        source=_digest(siglip),
        side=config.image_size,
        width=config.hidden_size,
        logit_scale=float(model.logit_scale.exp()),
        logit_bias=float(model.logit_bias),
    )
    upright = Bundle.open()
    files = {GRAPH: upright.read(GRAPH), TOKENIZER: siglip.tokenizer_file}
    with Progress(console=console, transient=True) as progress:
        steps = range(0, len(NAMES), _NAMES_A_STEP)
        bar = progress.add_task("Converting the image tower", total=len(steps) + 18)
        cosines = _add_image_towers(files, siglip, settings)
        progress.update(bar, advance=10, description="Converting the text tower")
        cosines |= _add_text_tower(files, siglip, settings.prompts)
        progress.update(bar, advance=6, description="Embedding the names")
        lexicon, names = Lexicon(files.__getitem__, settings, NAMES), []
        for start in steps:
            names.append(lexicon.vectors(NAMES[start : start + _NAMES_A_STEP]))
            progress.advance(bar)
        progress.update(bar, description="Looking at generated shapes")
        files |= {VECTORS: _npy(np.concatenate(names)), TYPICAL: _npy(_typical(files, settings))}
    manifest = _manifest(out, siglip, upright.manifest, settings, cosines)
    bundle = Bundle.write(out, manifest, files)
    say(f"Wrote {out}. Its vectors agree with torch's to a cosine of {min(cosines.values()):.4f}.")
    say(manifest.terms)
    return bundle


def _add_image_towers(
    files: dict[str, bytes], siglip: Siglip, settings: WordsSettings
) -> dict[str, float]:
    tower, mean, deviation = siglip.model.vision_model, siglip.mean, siglip.deviation

    def in_torch(some: Sequence[np.ndarray]) -> Tensor:
        values = (torch.from_numpy(np.array(some)) / 255 - mean) / deviation
        return tower(values.permute(0, 3, 1, 2)).pooler_output

    spreads = spreads_of(tower, lambda: in_torch(_pictures(("chair", "airplane"), settings)))
    files[IMAGE] = image_graph(tower, mean, deviation, spreads)
    files[IMAGE_GPU] = image_graph(tower, mean, deviation, None)
    others = _pictures(("cup", "lamp"), settings)
    found = {
        IMAGE: ImageTower(files.__getitem__, "cpu").run(others).embedding,
        IMAGE_GPU: open_graph(files[IMAGE_GPU], "cpu").run(None, {"input": np.array(others)})[0],
    }
    expected = in_torch(others)
    return {name: _checked(name, vectors, expected) for name, vectors in found.items()}


def _pictures(samples: Sequence[str], settings: WordsSettings) -> list[np.ndarray]:
    """Of each generated shape, as a mesh and as a cloud."""
    meshes = [*map(sample_mesh, samples)]
    shapes = meshes + [Shape.cloud(measure(mesh, 2048)[1][0], "npy") for mesh in meshes]
    views = zip(shapes, cycle(settings.cameras), strict=False)
    return [views_of(shape, np.eye(3), settings.side, [camera])[0] for shape, camera in views]


def _typical(files: dict[str, bytes], settings: WordsSettings) -> Floats:
    """The mean look of shapes that are nothing in particular."""
    tower, rng, looks = ImageTower(files.__getitem__, "cpu"), np.random.default_rng(0), []
    for _ in range(_GENERATED):
        shape = Shape.cloud(synthetic.relatives(rng, 1)[0][0], "npy")
        pictures = views_of(shape, np.eye(3), settings.side, settings.cameras)
        looks.append(unit(tower.run(pictures).embedding.sum(axis=0)))
    return np.mean(looks, axis=0)


def _npy(array: Floats) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _add_text_tower(
    files: dict[str, bytes], siglip: Siglip, prompts: Sequence[str]
) -> dict[str, float]:
    """The check covers the tokenizer too, since torch is fed by transformers' own."""
    tower = siglip.model.text_model

    def sentences(names: Sequence[str]) -> list[str]:
        return [prompts[index % len(prompts)].format(name) for index, name in enumerate(names)]

    spreads = spreads_of(tower, lambda: tower(siglip.tokenize(sentences(NAMES[::28]))))
    files[TEXT] = text_graph(tower, spreads)
    others = sentences(["Gear", "hex nut, M8", "winged horse", "table with three legs"])
    expected = tower(siglip.tokenize(others)).pooler_output
    return {TEXT: _checked(TEXT, TextTower(files.__getitem__).run(others), expected)}


def _checked(name: str, found: Floats, expected: Tensor) -> float:
    cosine = float(F.cosine_similarity(torch.from_numpy(found), expected).min())
    if not cosine >= _LEAST_COSINE:
        raise AnyposeError(
            f"{name} agrees with torch only to a cosine of {cosine:.3f}. Nothing was written."
        )
    return round(cosine, 4)


def _digest(siglip: Siglip) -> str:
    digest = hashlib.sha256(json.dumps(siglip.tokenize(["a gear"]).tolist()).encode())
    for _, tensor in sorted(siglip.model.state_dict().items()):
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def _manifest(
    out: Path, siglip: Siglip, upright: Manifest, words: WordsSettings, cosines: dict[str, float]
) -> Manifest:
    licence = f"its card states the licence {siglip.licence}"
    terms = licence if siglip.licence else "no licence is stated with it, so ask its publisher"
    return replace(
        upright,
        name=out.resolve().name,
        tasks=("classify", "embed", "words"),
        labels=NAMES,
        words=words,
        data=f"{siglip.name}, as published. The way up is from {upright.name}: {upright.data}",
        terms=f"Pictures and words are read by {siglip.name}; {terms}. The way up, and a part of "
        f"the embedding, come from {upright.name}, whose terms hold too: {upright.terms}",
        training={},
        figures={"cosine_with_torch": cosines},
        sha256={},
    )
