"""From raw points to the network's input. Training and serving both call `make_patches`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .cleaning import MIN_POINTS, distinct, drop_far, without_strays
from .global_frame import break_ties, canonical, clumped, facing_planes
from .kernel import Doubles, Floats, Indices
from .local_frames import flatness, group_poses, local_frames, patch_offsets
from .neighbours import nearest
from .sampling import farthest_points, scatter
from .settings import GeometrySettings
from .surroundings import surroundings
from .upsampling import Placement


class Patches(NamedTuple):
    """One shape, in units of its RMS radius. The field names are the ONNX graph's input names."""

    centres: Floats  # (centres, 3), in the global frame, in farthest-point order
    frames: Floats  # (centres, 3, 3), local axes as columns, in the global frame
    traits: Floats  # (centres, TRAITS), and then SURROUNDINGS more if `surveyed` is set
    offsets: Floats  # (centres, patch_size, 4)
    groups: Indices  # (tokens, group_size), indices of centres
    poses: Floats  # (tokens, group_size, POSE)
    size: Floats  # (1,), the logarithm of that radius where size counts, else 0


class EvenSample(NamedTuple):
    cloud: Floats  # (3, m), clean, in its global frame and in farthest-point order
    source: Doubles  # (3, n), in the coordinates given
    rows: NDArray[np.intp]  # (m,), each point's column in `source`

    def placement(self, patches: Patches) -> Placement:
        rows = self.rows[: len(patches.centres)]
        return Placement.between(self.source.take(rows, axis=1), patches.centres[: len(rows)].T)


def make_patches(points: np.ndarray, settings: GeometrySettings, seed: int = 0) -> Patches:
    """The same for a cloud of finite (n, 3) points in any pose, at any scale, in any order."""
    return patches_of(even_sample(points, settings, seed), settings)


def patches_of(sample: EvenSample, settings: GeometrySettings, unit: float = 1.0) -> Patches:
    """`unit` is the length of the points' unit, in that of `settings`."""
    cloud, n = sample.cloud, len(sample.rows)
    size = np.zeros(1, np.float32)
    if settings.unit:
        size[0] = np.log(unit**2 * sample.source.take(sample.rows, axis=1).var(axis=1).sum()) / 2
    # A cloud with too few points repeats them. No patch or group sees the repeats as members.
    centres = np.arange(settings.centres, dtype=np.int32) % np.int32(n)
    patches = nearest(cloud, centres, n, settings.patch_size)
    groups = nearest(
        cloud, centres[: settings.tokens], min(n, settings.centres), settings.group_size
    )
    frames, traits = local_frames(cloud, patches, settings.tangent == "radius")
    if settings.axes:
        cloud, frames = facing_planes(cloud, frames, flatness(traits))
    places = cloud.T.take(centres, axis=0)
    if settings.surveyed:
        around = surroundings(np.ascontiguousarray(cloud[:, : settings.surveyed]), places, frames)
        traits = np.concatenate([traits, around], axis=1)
    return Patches(
        centres=places,
        frames=frames,
        traits=traits,
        offsets=patch_offsets(cloud, patches, frames, traits[:, 0].copy()),
        groups=groups,
        poses=group_poses(cloud, groups, frames),
        size=size,
    )


def even_sample(points: np.ndarray, settings: GeometrySettings, seed: int = 0) -> EvenSample:
    unique = distinct(np.require(points, np.float64, ["C", "A", "W"]))
    if unique.shape[1] < MIN_POINTS:
        raise InputError(
            f"The shape has {unique.shape[1]} distinct finite points, and needs {MIN_POINTS}. "
            "Send a denser cloud, or the mesh with its faces."
        )
    source = drop_far(unique)
    cloud = canonical(source)
    break_ties(cloud)
    if cloud.shape[1] > settings.candidates:
        drawn = scatter(cloud, settings.candidates, seed)
        cloud, source = cloud.take(drawn, axis=1), source.take(drawn, axis=1)
    rows = without_strays(cloud, settings.stray_reach)
    if len(rows) < MIN_POINTS // 4:
        raise clumped()
    rows = rows[farthest_points(cloud.take(rows, axis=1), settings.points, seed)]
    # Strays and uneven density swayed the first frame, so the network gets a second.
    return EvenSample(canonical(cloud.take(rows, axis=1).astype(np.float64)), source, rows)


def stack(shapes: Sequence[Patches]) -> Patches:
    """The same fields with a leading batch axis."""
    return Patches(*map(np.array, zip(*shapes, strict=True)))
