"""Which Gaussian splats stand for no surface: the nearly clear ones, and the sky."""

import numpy as np
from numpy.typing import NDArray

_INVISIBLE = 1 / 255  # renderers skip what is clearer
_FAINT = 1 / 40  # of the median splat's opacity
_PROBES = 400
_SHELL = 4  # the sky starts this many times as far out as the scene ends


def not_surface(centres: NDArray[np.float64], logits: NDArray[np.float64]) -> NDArray[np.bool_]:
    """`logits` is the property `opacity`, which splat files hold before the sigmoid."""
    opacities = np.nan_to_num(1 / (1 + np.exp(-logits)))
    dropped = opacities < max(_INVISIBLE, _FAINT * np.median(opacities))
    if np.count_nonzero(~dropped) >= 32:
        dropped[~dropped] = _sky(centres[~dropped])
    return dropped


def _sky(centres: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Up to nine tenths of the splats, spread wide beyond an all but empty shell about the rest."""
    probes = centres[np.random.default_rng(0).permutation(len(centres))[:_PROBES]]
    gaps = np.square(probes[:, None] - probes).sum(axis=2)
    core = len(probes) // 12
    densest = np.partition(gaps, core)[:, core].argmin()
    middle = probes[gaps[densest].argsort()[: core + 1]].mean(axis=0)
    for _ in range(2):  # about the densest place, then about the middle of what lies within
        offsets = centres - middle
        radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        ranked, floaters = np.sort(radii)[len(radii) // 10 :], len(radii) // 200 + 1
        shells = np.flatnonzero(ranked[floaters:] > _SHELL * ranked[:-floaters])
        if not len(shells):
            return np.zeros(len(centres), bool)
        edge = 2 * ranked[shells[0]]
        middle = centres.mean(axis=0, where=(radii <= edge)[:, None])
    outside = radii > edge
    # What is far but compact is a second object.
    return outside & (centres[outside].var(axis=0).sum() > edge**2)
