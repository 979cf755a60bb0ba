"""A small convolutional network that tells from an overlay whether a pose is right.

benchmarks/locate_fit.py fits it on simulated scenes.
"""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geometry.kernel import Floats
from .candidates import Candidate
from .cues import cues
from .evidence import Evidence
from .overlay import Overlay, overlay
from .scene import Scene
from .templates import Template

WEIGHTS = Path(__file__).with_name("network.npz")
WINDOW = 4  # of each convolution, which halves the picture
CONVOLUTIONS, POOLED = 4, 2  # the last so many give their means and maxima


def judge(scene: Scene, template: Template, candidate: Candidate) -> float:
    """The log odds that the model is there in that pose, by what the pose alone shows."""
    laid = overlay(scene, template, candidate)
    if laid is None:
        return -math.inf
    cloud = template.triangles.centres is not None
    return odds(laid.picture, figures(candidate.evidence, laid, scene.blind, scene.stated, cloud))


def figures(evidence: Evidence, laid: Overlay, blind: bool, stated: bool, cloud: bool) -> Floats:
    lengths = np.log([laid.noise, laid.error, laid.pixel, evidence.tolerance])
    kinds = blind, stated and not blind, cloud
    return np.array([*cues(evidence).values(), *lengths.clip(-7, -2), *kinds], np.float32)


def odds(picture: Floats, figures: Floats) -> float:
    """Each layer is a matrix of weights, with its biases as the last row."""
    layers, pooled = _layers(), []
    for layer in layers[:CONVOLUTIONS]:
        side = len(picture) // 2
        padded = np.zeros((2 * side + 2, 2 * side + 2, picture.shape[2]), np.float32)
        padded[1:-1, 1:-1] = picture
        windows = sliding_window_view(padded, (WINDOW, WINDOW, picture.shape[2]))[::2, ::2]
        maps = np.maximum(windows.reshape(side * side, -1) @ layer[:-1] + layer[-1], 0)
        picture = maps.reshape(side, side, -1)
        pooled.append(maps)
    pools = [each for maps in pooled[-POOLED:] for each in (maps.mean(axis=0), maps.max(axis=0))]
    hidden, last = layers[CONVOLUTIONS:]
    values = np.maximum(np.concatenate([*pools, figures]) @ hidden[:-1] + hidden[-1], 0)
    return float(values @ last[:-1, 0] + last[-1, 0])


@cache
def _layers() -> list[Floats]:
    with np.load(WEIGHTS) as file:
        return [*file.values()]
