import numpy as np
import pytest
from scipy.spatial import KDTree

from anypose.training.data import augmentation


def ball(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(2000, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True), rng


def test_the_protocols_rotate_as_they_say():
    rng = np.random.default_rng(0)
    free = np.array([augmentation.rotation(rng) for _ in range(2000)])
    upright = np.array([augmentation.rotation(rng, "z", up=1) for _ in range(2000)])
    for turns in (free, upright):
        np.testing.assert_allclose(turns @ turns.mT, np.tile(np.eye(3), (2000, 1, 1)), atol=1e-12)
        np.testing.assert_allclose(np.linalg.det(turns), 1)
    np.testing.assert_allclose(np.square(free).mean(axis=0), 1 / 3, atol=0.03)
    np.testing.assert_allclose(upright.mean(axis=0), np.diag([0, 1, 0]), atol=0.05)


def test_one_view_of_a_sphere_is_its_near_half_less_the_rim():
    rng = np.random.default_rng(0)
    sphere = rng.normal(size=(4000, 3))
    seen = augmentation.one_view(sphere / np.linalg.norm(sphere, axis=1, keepdims=True), rng)
    facing = seen @ seen.mean(axis=0) / np.linalg.norm(seen.mean(axis=0))
    assert (facing > 0).mean() > 0.9
    assert (facing > 0.5).sum() == pytest.approx(1000, rel=0.1)  # all within 60 degrees


@pytest.mark.parametrize("seed", range(3))
def test_scan_lines_lie_on_evenly_spaced_planes_near_the_surface(seed):
    points, rng = ball(seed)
    lines = augmentation.scan_lines(points, rng, 0.1)
    across = augmentation.rotation(ball(seed)[1])[0]
    np.testing.assert_allclose(np.diff(np.unique((lines @ across).round(6))), 0.1, atol=1e-5)
    assert np.abs(np.linalg.norm(lines, axis=1) - 1).max() <= 0.05


@pytest.mark.parametrize("seed", range(3))
def test_clutter_is_added_in_clumps(seed):
    points, rng = ball(seed)
    own, added = np.split(augmentation.add_clutter(points, rng, 0.1), [2000])
    assert (own == points).all() and len(added) == 200
    assert np.median(KDTree(added).query(added, [2])[0]) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_throwing_off_moves_its_share_and_starving_spares_one_side(seed):
    points, rng = ball(seed)
    thrown = (augmentation.throw_off(points, rng, 0.1) != points).any(axis=1)
    assert thrown.mean() == pytest.approx(0.1, abs=0.03)
    kept = augmentation.starve(points, rng, 0.1)
    pole = kept.mean(axis=0) / np.linalg.norm(kept.mean(axis=0))
    assert (kept @ pole > 0.85).sum() == (points @ pole > 0.85).sum()
    assert (kept @ pole < -0.5).sum() < 0.2 * (points @ pole < -0.5).sum()


@pytest.mark.parametrize("seed", range(3))
def test_refinishing_makes_a_grainy_box_flat_or_a_flat_one_grainy(seed):
    points, rng = ball(seed)
    box = points / np.abs(points).max(axis=1, keepdims=True)
    top = box[:, 2] == 1
    flat = augmentation.refinish(box + rng.uniform(-0.004, 0.004, box.shape), rng, grainy=0)
    assert (flat[top, 2] == np.median(flat[top, 2])).mean() > 0.95
    assert np.abs(flat - box).max() < 0.012
    assert 0.0004 < augmentation.refinish(box, rng, grainy=1)[top, 2].std() < 0.004
