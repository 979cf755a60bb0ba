"""Points that are no measurements are dropped and counted, and all others stay."""

import numpy as np
import pytest
import writers
from writers import CLOUD_WRITERS, cloud, format_of

from anypose.model.errors import InputError
from anypose.model.formats import from_arrays, read
from anypose.model.formats.labels import read_labels


def sphere(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def with_stacks(points, places, copies):
    """The points with stacks scattered among them, and which are the real ones."""
    real = np.random.default_rng(0).permutation(len(points) + copies * len(places)) < len(points)
    mixed = np.empty((len(real), 3))
    mixed[real], mixed[~real] = points, np.repeat(places, copies, axis=0)
    return mixed, real


@pytest.mark.parametrize("writer", CLOUD_WRITERS)
@pytest.mark.parametrize("place", [[0, 0, 0], [-300, -2.5, 1.5]])
def test_no_returns_in_every_format(writer, place):
    scan = cloud(200) + np.array([0, 0, 400])
    points, real = with_stacks(scan, [place], 300)
    shape = read(CLOUD_WRITERS[writer](points), format=format_of(writer))
    np.testing.assert_array_equal(shape.points, scan)
    np.testing.assert_array_equal(shape.kept, real)
    assert shape.dropped_points == 300


@pytest.mark.parametrize(
    ("count", "places", "copies"),
    [
        (2000, [[0, 0, 0]], 8),
        (100_000, [[0, 0, 0]], 20),
        (100_000, [[3, 0, 0], [0, -3, 0.5], [0.1, 0, 0]], 2000),
        (40, [[0, 0, 0]], 2008),
        (2000, [[-9999] * 3], 100),
    ],
)
def test_stacks_of_any_share(count, places, copies):
    points, real = with_stacks(sphere(count), places, copies)
    np.testing.assert_array_equal(from_arrays(points, format="npy").kept, real)


def test_zeros_in_bulk_go_even_where_the_surface_passes():
    points, real = with_stacks(sphere(1000) + np.array([1, 0, 0]), [[0, 0, 0]], 500)
    np.testing.assert_array_equal(from_arrays(points, format="npy").kept, real)


def fan(sides):
    """The corners of a disc's triangles, about a hub at the origin."""
    angles = np.arange(sides) * 2 * np.pi / sides
    rim = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    return np.stack([0 * rim, rim, np.roll(rim, 1, axis=0)], axis=1).reshape(-1, 3)


@pytest.mark.parametrize(
    "points",
    [
        np.vstack([sphere(500), [[0, 0, 0]]]),
        np.vstack([sphere(500), [[0, 0, 0]] * 3]),
        np.vstack([sphere(500) + np.array([1, 0, 0]), [[0, 0, 0]] * 20]),
        np.vstack([sphere(500), np.tile(sphere(1), (1500, 1))]),
        np.repeat(np.vstack([sphere(40), [[0, 0, 0]]]), 10, axis=0),
        fan(200),
        np.zeros((100, 3)),
    ],
    ids=["origin", "few", "corner", "padded", "all repeat", "hub", "nothing else"],
)
def test_real_points_stay(points):
    shape = from_arrays(points, format="npy")
    np.testing.assert_array_equal(shape.points, points)
    assert shape.dropped_points == 0


def test_an_organised_cloud_keeps_its_pixels_in_order():
    points = cloud(48)
    points[[3, 20]], points[7] = 0, np.nan
    shape = read(writers.pcd(points, "binary", rows=6))
    assert (shape.grid, shape.dropped_points) == ((6, 8), 3)
    assert np.flatnonzero(~shape.kept).tolist() == [3, 7, 20]


@pytest.mark.parametrize("version", ["1.2", "1.4"])
@pytest.mark.parametrize("compress", [False, True])
def test_withheld_and_noise_las_points(version, compress):
    classes, flags = np.arange(40) % 20, np.arange(40)
    fields = {"classification": classes, "withheld": flags == 2, "synthetic": flags == 3}
    shape = read(writers.las(cloud(), compress, version=version, **fields))
    np.testing.assert_array_equal(shape.points, np.delete(cloud(), [2, 7, 18, 27, 38], axis=0))
    assert shape.dropped_points == 5
    with pytest.raises(InputError, match="withheld or classed as noise"):
        read(writers.las(cloud(), compress, version=version, withheld=flags >= 0))


@pytest.mark.parametrize("sky", [30, 1000, 5000])
@pytest.mark.parametrize("dome", [False, True])
def test_sky_and_clear_splats(sky, dome):
    far = 100 * sphere(sky, 1)
    far[:, 2] = np.abs(far[:, 2]) if dome else far[:, 2]
    points = np.vstack([sphere(1000), 2 * sphere(300, 2), far])
    opacities = np.repeat([0.9, 0.1, 0.003, 0.9], [900, 100, 300, sky])
    shape = read(writers.splats(points, opacities))
    np.testing.assert_allclose(shape.points, sphere(1000), atol=1e-6)
    assert shape.dropped_points == 300 + sky


def test_splats_of_a_second_object_or_a_wide_floor_are_no_sky():
    floor = np.random.default_rng(0).uniform(-30, 30, (3000, 3)) * [1, 1, 0]
    for other in (sphere(500, 1) + 30, floor):
        points = np.vstack([sphere(1000), other])
        assert read(writers.splats(points, np.full(len(points), 0.9))).dropped_points == 0


@pytest.mark.parametrize("wrap", [bytes, writers.gzipped, lambda d: writers.zipped({"a.csv": d})])
def test_labels_follow_the_points_that_stay(wrap):
    points = np.round(cloud(48) / 4 + [1000, 0, 0], 2)
    parts = ["leg", "seat", "seat"] * 16
    rows = [f'"{x:,.2f}",{y},{z},{part}\n' for (x, y, z), part in zip(points, parts, strict=True)]
    rows[5:5] = ["0,0,0,void\n"] * 9 + ["n/a,1,1,void\n", "# a note,1,2,3\n"]
    data = wrap(("x,y,z,label\n" + "".join(rows)).encode())
    shape = read(data)
    np.testing.assert_allclose(shape.points, points)
    assert read_labels(data, shape)[1].tolist() == parts
