"""The neighbours of a scan's points are exact, however unevenly those lie."""

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from anypose.model.scenes.neighbours import nearest

rng = np.random.default_rng(0)
CLOUDS = {
    "uneven": rng.normal(size=(4000, 3)) ** 3,
    "a grid, with ties": np.indices((40, 40, 1), float).reshape(3, -1).T.copy(),
    "repeated": rng.normal(size=(30, 3)).repeat(40, axis=0),
    "the fewest": rng.normal(size=(13, 3)),
}


@pytest.mark.parametrize("name", CLOUDS)
def test_they_are_those_of_a_kd_tree(name):
    points = CLOUDS[name]
    distances = KDTree(points).query(points, 13)[0]
    reaches, found = nearest(points, 13)
    np.testing.assert_allclose(np.linalg.norm(points[found] - points[:, None], axis=2), distances)
    np.testing.assert_allclose(reaches, distances[:, -1])
    assert np.diff(np.sort(found)).all()


def test_the_pose_breaks_no_tie():
    grid = CLOUDS["a grid, with ties"]
    turned = Rotation.random(rng=0).apply(grid) + 5
    np.testing.assert_array_equal(nearest(turned, 13)[1], nearest(grid, 13)[1])


@pytest.mark.parametrize("scale", [1e-40, 1e50])
def test_the_scale_changes_no_neighbour(scale):
    points = np.random.default_rng(0).random((500, 3))
    (reaches, found), (scaled, again) = nearest(points, 8), nearest(points * scale, 8)
    assert (found == again).all() and np.allclose(scaled / scale, reaches)
