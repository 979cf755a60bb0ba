"""From a scene and stored samples to the answer that the route, the command and Python give."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypedDict

from ...errors import InputError
from ...geometry.summary import Summary
from ...matching import Surface
from ...matching.surfaces.vectors import inverse
from ...responses import response
from ...runtime.resources import cpu_count
from ...shape import Unit
from .network import judge
from .scene import Scene
from .scoring import scored
from .search import search
from .templates import Template
from .units import scales

HELD_MODELS = 64
_LIKELY, _CONVINCING = 0.5, 0.85  # probabilities
_CROP = 0.75, 2.0  # the sizes of a model of which a scan may be a crop, over the scan's
_NAMED = 5  # models in a note


@response
class Instance(TypedDict):
    id: str
    score: float
    """The probability that this model is there, in this pose."""
    transform: list[list[float]]
    """4 x 4, rows first, from the model's coordinates to the scan's. It includes `scale`."""
    scale: float
    """The scan's units for each of the model's."""
    scan_units: Unit | None
    """As the scan states, or as was assumed."""
    model_units: Unit | None
    """As the model states, or as was assumed."""
    visible: float | None
    """The share of its side towards the sensor that the sensor saw. Null without a viewpoint."""
    rmse: float
    """Of the scan's points that it explains, in the scan's units."""


@response
class Instances(TypedDict):
    instances: list[Instance]
    """Best first. No two explain the same piece of the scan."""
    searched: int
    """How many models were looked for."""
    notes: list[str]
    """What kept a model from being looked for or returned, or made the search less sure."""
    viewpoint: list[float] | None
    """Where the sensor was taken to stand."""
    shape: Summary


def check_min_score(min_score: float | None) -> None:
    if min_score is not None and not 0 <= min_score <= 1:
        raise InputError(f"min_score must be from 0 to 1, not {min_score}.")


def instances(
    scene: Scene, samples: Mapping[str, bytes], min_score: float | None = None
) -> Instances:
    """`samples` are the models by id, as `Surface.to_bytes` gives them."""
    surfaces = {id: Surface.from_bytes(sample) for id, sample in samples.items()}
    answer = _answer(scene, samples, surfaces)
    if _any_there(answer) < _CONVINCING and (filling := _filling(scene, surfaces)):
        cropped = _answer(scene.as_crop(), samples, filling)
        if _any_there(cropped) > _any_there(answer):
            cropped["searched"] = max(cropped["searched"], answer["searched"])
            answer = cropped
    if min_score is None:
        min_score = _LIKELY
        # Among the many poses in a scan of other things, one is often likely by chance.
        if 0 < _any_there(answer) < _CONVINCING:
            min_score = _CONVINCING
            answer["notes"].append(_unconvincing(answer["instances"][0]))
    answer["instances"] = [each for each in answer["instances"] if each["score"] >= min_score]
    return answer


def _any_there(answer: Instances) -> float:
    """The chance that some likely model is there. Copies err together, so only the best counts."""
    best = {each["id"]: each["score"] for each in reversed(answer["instances"])}
    return 1 - math.prod(1 - score for score in best.values() if score >= _LIKELY)


def _filling(scene: Scene, surfaces: dict[str, Surface]) -> dict[str, Surface]:
    """The models that could be nearly all of the scan, with what has passed for its supports."""
    if scene.whole is None:
        return {}
    units, width = scene.summary["units"], scene.summary["size"]
    scaled = scales(units, _CROP[0] * width, _CROP[1] * width, [*surfaces.values()])
    return {id: surfaces[id] for id, scale in zip(surfaces, scaled, strict=True) if scale}


def _answer(scene: Scene, samples: Mapping[str, bytes], surfaces: dict[str, Surface]) -> Instances:
    eye = None if scene.viewpoint is None else scene.viewpoint.tolist()
    answer = Instances(instances=[], searched=0, notes=[], viewpoint=eye, shape=scene.summary)
    if eye is not None and not scene.stated:
        answer["notes"].append(
            "The scan states no viewpoint, so one was inferred from what it shows. "
            "If the sensor stood elsewhere, give `viewpoint`."
        )
    if not scene.foreground.objects.any():
        answer["notes"].append("The scan shows no object, only a table, a floor or walls.")
        return answer
    if eye is None:
        answer["notes"].append(
            "The scan has no viewpoint, so poses were not checked against what a sensor would "
            "have seen. If it is a single view, give `viewpoint`."
        )
    scaled = scales(scene.summary["units"], *scene.sizes_shown, [*surfaces.values()])
    fitting = {id: scale for id, scale in zip(surfaces, scaled, strict=True) if scale}
    with ThreadPoolExecutor(cpu_count()) as threads:
        made = zip(fitting, threads.map(template_of, map(samples.get, fitting)), strict=True)
        templates = {id: template for id, template in made if template}
    if left_out := [id for id in surfaces if id not in templates]:
        answer["notes"].append(_too_small_or_large(left_out))
    ids = [*templates]
    sizes = [surfaces[id].size * fitting[id].factor for id in ids]
    answer["searched"] = len(ids)
    pool = search(scene, [*zip(templates.values(), sizes, strict=True)], judge)
    for score, (model, _, (pose, _, evidence)) in scored(pool, scene, len(ids)):
        id = ids[model]
        transform = inverse(pose) @ inverse(surfaces[id].placement)
        transform[2] /= scene.height_scale
        transform[3] = 0, 0, 0, 1
        found = Instance(
            id=id,
            score=score,
            transform=transform.tolist(),
            scale=fitting[id].factor,
            scan_units=fitting[id].scan_units,
            model_units=fitting[id].model_units,
            visible=None if scene.blind else evidence.visible,
            rmse=evidence.rmse * sizes[model],
        )
        answer["instances"].append(found)
    return answer


@lru_cache(HELD_MODELS)
def template_of(sample: bytes) -> Template | None:
    return Template.of(Surface.from_bytes(sample))


def _unconvincing(best: Instance) -> str:
    return (
        f"Nothing fits convincingly. The best pose, of {best['id']}, scores {best['score']:.2f}, "
        "as a similar object might. Give `min_score` to see it."
    )


def _too_small_or_large(ids: list[str]) -> str:
    more = f" and {len(ids) - _NAMED} more" if len(ids) > _NAMED else ""
    return (
        f"Not looked for, as too small or too large to show in this scan: {', '.join(ids[:_NAMED])}"
        f"{more}. Where a file states no unit and is not in millimetres or metres, give `units`."
    )
