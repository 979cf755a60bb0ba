"""From raw points to the network's input. Training and serving both call `make_patches`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .cleaning import distinct, drop_far, drop_strays
from .global_frame import break_ties, canonical, clumped
from .kernel import Floats, Indices
from .local_frames import group_poses, local_frames, patch_offsets
from .neighbours import nearest
from .sampling import farthest_points, scatter
from .settings import GeometrySettings

MIN_POINTS = 32


class Patches(NamedTuple):
    """One shape, in units of its RMS radius. The field names are the ONNX graph's input names."""

    centres: Floats  # (centres, 3), in the global frame, in farthest-point order
    frames: Floats  # (centres, 3, 3), local axes as columns, in the global frame
    traits: Floats  # (centres, TRAITS)
    offsets: Floats  # (centres, patch_size, 4)
    groups: Indices  # (tokens, group_size), indices of centres
    poses: Floats  # (tokens, group_size, POSE)


def make_patches(points: np.ndarray, settings: GeometrySettings, seed: int = 0) -> Patches:
    """The same for a cloud of finite (n, 3) points in any pose, at any scale, in any order."""
    cloud = even_sample(points, settings, seed)
    n = cloud.shape[1]
    # A cloud with too few points repeats them. No patch or group sees the repeats as members.
    centres = np.arange(settings.centres, dtype=np.int32) % np.int32(n)
    patches = nearest(cloud, centres, n, settings.patch_size)
    groups = nearest(
        cloud, centres[: settings.tokens], min(n, settings.centres), settings.group_size
    )
    frames, traits = local_frames(cloud, patches, settings.tangent == "radius")
    return Patches(
        centres=cloud.T.take(centres, axis=0),
        frames=frames,
        traits=traits,
        offsets=patch_offsets(cloud, patches, frames, traits[:, 0].copy()),
        groups=groups,
        poses=group_poses(cloud, groups, frames),
    )


def even_sample(points: np.ndarray, settings: GeometrySettings, seed: int = 0) -> Floats:
    """A clean (3, m) cloud in its global frame and in farthest-point order."""
    unique = distinct(np.require(points, np.float64, ["C", "A", "W"]))
    if unique.shape[1] < MIN_POINTS:
        raise InputError(
            f"The shape has {unique.shape[1]} distinct finite points, and needs {MIN_POINTS}. "
            "Send a denser cloud, or the mesh with its faces."
        )
    cloud = canonical(drop_far(unique))
    break_ties(cloud)
    if cloud.shape[1] > settings.candidates:
        cloud = cloud.take(scatter(cloud, settings.candidates, seed), axis=1)
    cloud = drop_strays(cloud, settings.stray_reach)
    if cloud.shape[1] < MIN_POINTS // 4:
        raise clumped()
    even = cloud.take(farthest_points(cloud, settings.points, seed), axis=1)
    # Strays and uneven density swayed the first frame, so the network gets a second.
    return canonical(even.astype(np.float64))


def stack(shapes: Sequence[Patches]) -> Patches:
    """The same fields with a leading batch axis."""
    return Patches(*map(np.array, zip(*shapes, strict=True)))
