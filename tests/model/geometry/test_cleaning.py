import numpy as np
import pytest
from clouds import cloud_of

from anypose.model.geometry.cleaning import drop_far, without_strays
from anypose.model.geometry.global_frame import canonical


def cleaned(points):
    cloud = canonical(drop_far(points.T.copy()))
    return cloud.T[without_strays(cloud, 3.5)]


@pytest.mark.parametrize("distance", [5, 1e4, 3e38])
@pytest.mark.parametrize("count", [1, 100])
def test_a_far_clump_goes(distance, count):
    chair = cloud_of("chair")
    clump = distance * (1 + 1e-3 * np.random.default_rng(0).random((count, 3)))
    np.testing.assert_array_equal(drop_far(np.vstack([clump, chair]).T.copy()).T, chair)


def test_outliers_in_the_bounding_cube_go():
    outliers = np.random.default_rng(0).uniform(-0.3, 0.3, (20, 3)) + np.array([0, 0, 0.15])
    assert 2048 <= len(cleaned(np.vstack([cloud_of("bottle"), outliers]))) <= 2050


@pytest.mark.parametrize("name", ["chair", "table", "lamp"])
def test_thin_parts_stay(name):
    assert len(cleaned(cloud_of(name))) >= 2046


def test_a_long_cord_stays():
    shade = np.random.default_rng(0).normal(size=(2000, 3))
    shade /= np.linalg.norm(shade, axis=1, keepdims=True)
    cord = np.linspace([0, 0, 1], [0, 0, 12], 100)
    assert len(cleaned(np.vstack([shade, cord]))) == 2100
