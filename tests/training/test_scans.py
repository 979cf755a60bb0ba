import numpy as np
import pytest
from scipy.spatial import KDTree

from anypose.training.data import scans, synthetic
from anypose.training.data.synthetic.solids import BOX, ROUND, Prism, surface

HALVES = np.array([0.7, 0.5, 0.4])


@pytest.fixture(scope="module")
def box():
    return surface([Prism(BOX, HALVES)], np.random.default_rng(0))


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(scans, "_measured", lambda depths, rng: depths)
    monkeypatch.setattr(scans, "_slopes", np.zeros_like)


@pytest.mark.parametrize("seed", range(5))
def test_a_box_shows_flat_faces_and_only_those_toward_the_camera(box, exact, seed):
    seen = scans.depth_view(box, np.random.default_rng(seed), up=2)
    on_face = np.abs(np.hstack([seen - HALVES, seen + HALVES])) < 0.001
    assert len(seen) > 1000 and on_face.any(axis=1).mean() > 0.9
    shares = on_face.mean(axis=0)
    assert shares[2] > 0.03 and np.minimum(shares[:3], shares[3:]).max() < 0.02


def test_a_slope_is_measured_up_to_its_outline():
    depths = np.full((9, 9), 100.0)
    depths[2:7, 2:7] = 3 + 0.3 * np.arange(5)[:, None] + 0.4 * np.arange(5)
    np.testing.assert_allclose(scans._slopes(depths)[2:7, 2:7], 0.5)


def test_the_floor_lies_round_the_shape_and_not_under_it(box, exact):
    seen = scans.depth_view(box, np.random.default_rng(2), up=2, floor=True)
    floor = seen[np.abs(seen[:, 2] - box[:, 2].min()) < 1e-6]
    assert len(floor) > 50 and (np.abs(floor[:, :2]) < HALVES[:2] - 0.05).all(axis=1).mean() < 0.05


def test_a_drilled_box_has_the_holes_wall_and_no_lid():
    drill = Prism(ROUND, (0.3, 0.3, 1), filled=False)
    points = surface([Prism(BOX, HALVES), drill], np.random.default_rng(0))
    radii = np.linalg.norm(points[:, :2], axis=1)
    assert radii.min() > 0.299 and (np.abs(points) < 1.001 * HALVES).all()
    wall = 2 * np.pi * 0.3 * 0.8
    share = wall / (8 * (0.35 + 0.28 + 0.2) - 2 * np.pi * 0.09 + wall)
    assert (radii < 0.301).mean() == pytest.approx(share, abs=0.03)


def test_generated_shapes_and_their_scans_are_usable_clouds(box):
    rng = np.random.default_rng(0)
    for _ in range(80):
        (points,), _ = synthetic.relatives(rng, 1)
        assert len(points) > 1000 and np.linalg.norm(points, axis=1).max() == pytest.approx(1)
        seen = scans.scan(points, rng, synthetic.UP, lambda: box)
        assert (KDTree(points).query(seen)[0] < 2.5).all()
