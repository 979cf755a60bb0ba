"""The axes that face a shape's planes, and what each centre sees around it."""

import numpy as np
import pytest
from clouds import blob, cloud_of, reposed, turned
from hypothesis import given
from hypothesis import strategies as st

from anypose.model.geometry.local_frames import TRAITS
from anypose.model.geometry.patches import even_sample, make_patches, patches_of
from anypose.model.geometry.settings import GeometrySettings
from anypose.model.geometry.surroundings import ALONG_NORMAL, reverse_axes, surroundings

SETTINGS = GeometrySettings(axes="planes", surveyed=1024)
seeds = st.integers(0, 2**31)


def box(seed, sides):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (2048, 3))
    points[np.arange(2048), rng.integers(3, size=2048)] = rng.choice((-1, 1), 2048)
    return points * sides


@pytest.mark.parametrize("seed", range(4))
def test_the_axes_face_the_planes_where_principal_axes_do_not(seed):
    def skew(points, settings):
        sample = even_sample(points, settings)
        matrix = sample.placement(patches_of(sample, settings)).matrix
        cosines = np.abs(matrix / np.linalg.norm(matrix, axis=0)).max(axis=0)
        return np.degrees(np.arccos(cosines.min().clip(0, 1)))

    cube = box(seed, 1)
    for points in (cube, cube[cube.sum(axis=1) < 1], cloud_of("chair", seed=seed)):
        assert skew(points, SETTINGS) < min(6, skew(points, GeometrySettings()) / 2)


@given(seeds)
def test_a_placement_takes_the_files_points_to_the_centres(seed):
    sample = even_sample(reposed(blob(seed, 600), seed), SETTINGS)
    patches = patches_of(sample, SETTINGS)
    placed = sample.placement(patches).apply(sample.source.T[sample.rows[:256]])
    np.testing.assert_allclose(placed, patches.centres, atol=0.03)
    np.testing.assert_allclose(np.linalg.det(patches.frames), 1, atol=1e-4)


@given(seeds, st.sampled_from([(1, -1, -1), (-1, 1, -1), (-1, -1, 1)]))
def test_reversing_axes_afterwards_is_the_same_as_before(seed, signs):
    signs, patches = np.float32(signs), make_patches(blob(seed, 400), SETTINGS)
    centres, frames = patches.centres, patches.frames
    plain = surroundings(centres.T.copy(), centres, frames)
    flipped = surroundings((centres * signs).T.copy(), centres * signs, frames * signs[:, None])
    np.testing.assert_allclose(reverse_axes(plain, signs), flipped, atol=1e-4)


def test_a_centre_sees_the_far_wall_and_whether_it_is_enclosed():
    points = np.vstack([box(0, 1), box(1, 0.5)[:500]])
    patches = make_patches(turned(points, 0), SETTINGS)
    around, reach = patches.traits[:, TRAITS : TRAITS + ALONG_NORMAL], abs(patches.centres)
    side, facing = reach.max(), abs(patches.frames[..., 2]).max(axis=1) > 0.99
    outer, inner = (facing & (abs(reach.max(axis=1) / side - at) < 0.1) for at in (1, 0.5))
    assert np.median(around[outer, 0]) < 0.05 < 0.2 < np.median(around[inner, 0])
    assert np.median(around[outer, 18]) == pytest.approx(2 * side, rel=0.1)
    assert np.median(around[inner, 17]) == pytest.approx(side / 2, rel=0.3)
