"""Each kernel against a plain reference."""

import numpy as np
import pytest
from clouds import blob, lattice, turned
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from anypose.model.geometry.cleaning import distinct
from anypose.model.geometry.eigen import diagonalise
from anypose.model.geometry.global_frame import canonical
from anypose.model.geometry.local_frames import group_poses, local_frames, patch_offsets
from anypose.model.geometry.neighbours import has_company, nearest
from anypose.model.geometry.sampling import farthest_points, scatter
from anypose.model.geometry.surface import sample_surface, triangle_areas

seeds = st.integers(0, 2**31)


def stored(points):
    return np.ascontiguousarray((points - points.mean(axis=0)).T, np.float32)


def first(count):
    return np.arange(count, dtype=np.int32)


@given(seeds, st.integers(1, 300), st.integers(1, 40))
def test_nearest_matches_a_full_sort(seed, among, k):
    cloud = stored(blob(seed, 300))
    distances = cdist(cloud.T[:20], cloud.T[:among])
    found = nearest(cloud, first(20), among, k)
    expected = np.sort(distances)[:, np.arange(k) % among]
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), expected, rtol=1e-4)
    assert all(len(set(row)) == min(k, among) for row in found)


@given(seeds, st.integers(1, 400), st.floats(0.02, 0.5))
def test_company_matches_counting(seed, count, reach):
    cloud = stored(blob(seed, count))
    expected = (cdist(cloud.T, cloud.T) <= reach).sum(axis=1) - 1 >= 2
    np.testing.assert_array_equal(has_company(cloud, reach, 2), expected)


@given(seeds, st.integers(3, 200))
def test_farthest_points_match_the_greedy_rule(seed, count):
    cloud = stored(blob(seed, count))
    distances = cdist(cloud.T, cloud.T)
    expected = [np.linalg.norm(cloud, axis=0).argmax()]
    while len(expected) < min(count, 50):
        expected.append(distances[expected].min(axis=0).argmax())
    assert farthest_points(cloud, 50, 0).tolist() == expected


@given(seeds, st.integers(0, 3))
def test_eigenvectors_of_any_rank(seed, rank):
    factor = np.random.default_rng(seed).normal(size=(3, rank))
    matrix, vectors = factor @ factor.T, np.empty((3, 3))
    diagonal = matrix.copy()
    diagonalise(diagonal, vectors)
    np.testing.assert_allclose(diagonal.diagonal(), np.linalg.eigvalsh(matrix)[::-1], atol=1e-8)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(matrix @ vectors, vectors * diagonal.diagonal(), atol=1e-8)


@given(seeds)
def test_distinct_matches_unique(seed):
    points = np.random.default_rng(seed).choice([-0.0, 0.0, 1.0, -2.5, 1e9], (200, 3))
    found = distinct(points).T
    assert sorted(map(tuple, found)) == sorted(set(map(tuple, points)))


@given(seeds)
def test_global_frame_follows_equation_2(seed):
    points = turned(blob(seed, 501), seed) + 5e6
    centred = points - points.mean(axis=0)
    centred /= np.sqrt(np.square(centred).sum(axis=1).mean())
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    along = centred @ axes
    margins = (along > 1e-4).sum(axis=0) - (along < -1e-4).sum(axis=0)
    assume(len({0, *abs(margins)}) == 4)  # the equation leaves ties open
    axes = axes * np.sign(margins)
    if np.linalg.det(axes) < 0:
        axes[:, abs(margins).argmin()] *= -1
    np.testing.assert_allclose(canonical(points.T.copy()).T, centred @ axes, atol=1e-5)


@pytest.mark.parametrize("counts", [(5, 5, 5), (7, 7, 1), (9, 3, 3)])
def test_tied_principal_axes_are_settled_alike_in_every_pose(counts):
    upright = canonical(lattice(*counts).T.copy()).T
    for seed in range(10):
        posed = canonical(turned(lattice(*counts), seed).T.copy()).T
        assert cdist(posed, upright).min(axis=1).max() < 1e-4


@pytest.mark.parametrize("from_radius", [False, True])
def test_local_frames_follow_equation_1(from_radius):
    cloud = stored(blob(3, 400))
    patches = nearest(cloud, first(60), 400, 12)
    frames, traits = local_frames(cloud, patches, from_radius)
    offsets = patch_offsets(cloud, patches, frames, traits[:, 0].copy())
    for i, patch in enumerate(cloud.T.astype(float)[patches]):
        spokes = patch - patch[0]
        lengths = np.linalg.norm(spokes, axis=1)
        alpha = (lengths.max() - lengths) / (lengths.max() - lengths).sum()
        z = np.linalg.eigh((spokes.T * alpha) @ spokes).eigenvectors[:, 0]
        z *= np.sign(z @ patch[0])
        x = patch[0] if from_radius else patch[0] - patch.mean(axis=0)
        x = x - (x @ z) * z
        x /= np.linalg.norm(x)
        frame = np.column_stack([x, np.cross(z, x), z])
        np.testing.assert_allclose(frames[i], frame, atol=1e-4)
        expected = np.column_stack([spokes @ frame, lengths]) / lengths.max()
        np.testing.assert_allclose(offsets[i], expected, atol=1e-4)


def test_group_poses_are_in_the_tokens_frame():
    cloud = stored(blob(4, 200))
    frames, _ = local_frames(cloud, nearest(cloud, first(200), 200, 10), True)
    groups = nearest(cloud, first(20), 200, 6)
    poses = group_poses(cloud, groups, frames)
    places = (cloud.T[groups] - cloud.T[:20, None]) @ frames[:20]
    np.testing.assert_allclose(poses[..., :3], 3 * places, atol=1e-5)
    np.testing.assert_allclose(poses[..., 3:6], frames[groups][..., 2] @ frames[:20], atol=1e-5)


def test_scatter_keeps_density_and_ignores_order():
    points = np.random.default_rng(0).random((40_000, 3)) * [1, 1, 0]
    points[:10_000, 0] += 1  # a quarter of the points on half of the area
    cloud = stored(points)
    chosen = scatter(cloud, 2000)
    assert len(set(chosen)) == 2000
    assert np.mean(chosen < 10_000) == pytest.approx(0.25, abs=0.05)
    order = np.random.default_rng(1).permutation(40_000)
    np.testing.assert_array_equal(order[scatter(cloud.take(order, axis=1), 2000)], chosen)
    assert len(set(scatter(cloud, 2000, seed=1)) & set(chosen)) < 200


def test_surface_samples_follow_area_and_fill_each_triangle():
    vertices = np.array([[0, 0, 0], [1, 0, 0], [0, 2, 0], [0, 0, 5], [3, 0, 5], [0, 2, 5.0]])
    faces = np.array([[0, 1, 2], [0, 0, 1], [3, 4, 5]], np.int32)
    areas = triangle_areas(vertices, faces)
    assert areas.tolist() == [1, 0, 3]
    points = sample_surface(vertices, faces, areas, 40_000)
    upper = points[points[:, 2] > 1]
    assert len(upper) / 40_000 == pytest.approx(0.75, abs=0.01)
    assert upper.min() >= 0 and (upper[:, 0] / 3 + upper[:, 1] / 2).max() <= 1
    np.testing.assert_allclose(upper.mean(axis=0), [1, 2 / 3, 5], atol=0.01)
