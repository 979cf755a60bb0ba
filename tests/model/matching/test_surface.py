import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree
from solids import bracket, placed, pose, scan, solid, split

from anypose.model.errors import InputError
from anypose.model.geometry.summary import measure
from anypose.model.matching import Surface, compare
from anypose.model.matching.surfaces import surface as surfaces
from anypose.model.matching.surfaces.facets import connected
from anypose.model.matching.surfaces.grid import in_spatial_order
from anypose.model.matching.surfaces.tree import Tree, closest_points
from anypose.model.shape import Shape

# A right triangle of 3 by 4 mm at (10, 20, 30), as format 1 writes it.
FORMAT_1 = bytes.fromhex(
    "4150534601006d6d000000000300000001000000000000000000244000000000000034400000000000003e4010"
    "0010001000103f000000000000f03f76830df4f521a43e78016360f8cff89f91010898fe3330ec77001220f01f"
    "0049d205ff"
)


def torus(steps):
    u, v = np.indices((steps + 1, steps + 1)) * 2 * np.pi / steps
    ring = 30 + 8 * np.cos(v)
    grid = np.stack([ring * np.cos(u), ring * np.sin(u), 8 * np.sin(v)], axis=-1)
    quads = np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2)
    return solid(quads[:, :, [[0, 1, 2], [0, 2, 3]]])


def test_distances_to_a_mesh_agree_with_a_dense_sample():
    surface = Surface.of(bracket())
    dense = measure(Shape.mesh(surface.points, surface.faces, "stl"), 200_000)[1][0]
    probes = np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3))
    distances, directions, _ = surface.skin.closest(probes)
    shortfall = KDTree(dense).query(probes)[0] - distances
    assert -1e-12 < shortfall.min() <= shortfall.max() < 0.004
    assert surface.skin.closest(probes - distances[:, None] * directions).distances.max() < 1e-4


@pytest.mark.parametrize("shape", [bracket(units="us-ft"), scan(bracket(), 30_000), torus(130)])
def test_a_stored_sample_is_small_and_still_the_shape(shape):
    shape = placed(shape, pose(0))
    surface = Surface.of(shape)
    data = surface.to_bytes()
    stored = Surface.from_bytes(data)
    assert len(data) < 64_000
    assert (stored.kind, stored.units) == (surface.kind, shape.units)
    assert stored.size == pytest.approx(measure(shape, 1)[0]["size"], rel=0.02)
    assert stored.shape().points.min(axis=0) == pytest.approx(shape.points.min(axis=0), abs=0.7)
    assert stored.error < 0.002
    if stored.kind == "mesh":
        assert compare(Surface.of(shape), stored, tolerance=0.3).verdict == "same"


def test_the_released_format_stays_readable():
    shape = Surface.from_bytes(FORMAT_1).shape()
    corners = shape.points[shape.faces[0]]
    assert shape.units == "mm"
    assert corners == pytest.approx(np.array([[10, 20, 30], [13, 20, 30], [10, 24, 30]]), abs=1e-4)


def test_a_damaged_or_newer_sample_is_refused():
    for data in (b"", FORMAT_1[:-3], FORMAT_1[:-6] + b"\xff" * 6, b"x" + FORMAT_1):
        with pytest.raises(InputError, match="damaged"):
            Surface.from_bytes(data)
    with pytest.raises(InputError, match="Upgrade"):
        Surface.from_bytes(FORMAT_1[:4] + b"\x02" + FORMAT_1[5:])


def test_a_huge_mesh_is_bounded_and_keeps_its_small_features(monkeypatch):
    monkeypatch.setattr(surfaces, "MAX_FACES", 60_000)
    surface = Surface.of(split(bracket(sides=48), 4))
    assert len(surface.faces) <= surfaces.MAX_FACES
    assert compare(surface, Surface.of(bracket()), tolerance=0.5).verdict == "same"
    assert compare(surface, Surface.of(bracket(hole=(43, 7)))).verdict == "different"


def test_a_mesh_that_cannot_be_simplified_is_stored_as_points():
    rng = np.random.default_rng(0)
    confetti = solid(rng.random((20_000, 1, 3)) + rng.normal(0, 0.005, (20_000, 3, 3)))
    stored = Surface.from_bytes(Surface.of(confetti).to_bytes())
    assert (stored.kind, len(stored.points)) == ("cloud", surfaces.STORED_POINTS)


def test_heights_in_another_unit():
    metres = scan(bracket())
    survey = replace(metres, points=metres.points / [1, 1, 0.3048], height_scale=0.3048)
    stored = Surface.from_bytes(Surface.of(survey).to_bytes())
    assert stored.shape().points == pytest.approx(survey.points, abs=0.01)
    found = compare(stored, Surface.of(bracket()))
    assert found.verdict == "same"
    assert found.transform == pytest.approx(np.diag([1, 1, 0.3048, 1]), abs=0.05)


def test_a_pickle_leaves_out_what_can_be_rebuilt():
    surface = Surface.of(bracket())
    before = pickle.dumps(surface)
    compare(surface, surface)
    assert pickle.dumps(surface) == before
    assert compare(pickle.loads(before), surface).verdict == "same"


def test_too_few_points():
    with pytest.raises(InputError, match="needs 32"):
        Surface.of(Shape.cloud(np.tile(np.eye(3), (50, 1)), "npy"))


def test_batches_of_many_points_get_the_distances_that_each_gets_alone():
    mesh, rng = Surface.of(bracket()).skin, np.random.default_rng(0)
    points = mesh.everywhere(60_000).points
    points = in_spatial_order(
        points + rng.normal(0, 1e-3, points.shape) * rng.pareto(2, (len(points), 1))
    )
    assert mesh.distances(points)[::7] == pytest.approx(
        mesh.distances(points[::7].copy()), abs=1e-5
    )


@pytest.mark.parametrize("seed", range(5))
def test_links_join_what_scipy_says_they_join(seed):
    starts, ends = np.random.default_rng(seed).integers(300, size=(2, 60 * seed))
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(300, 300))
    labels = np.unique(connected(300, starts, ends), return_inverse=True)[1]
    assert labels.tolist() == csgraph.connected_components(links, directed=False)[1].tolist()


@pytest.mark.parametrize("count", [1, 12])
@pytest.mark.parametrize("lattice", [False, True])
def test_the_tree_finds_the_nearest_points(count, lattice):
    rng = np.random.default_rng(count)
    cloud, probes = rng.normal(size=(700, 3)), 2 * rng.normal(size=(100, 3))
    cloud = cloud.round() if lattice else cloud
    tree = Tree.of(cloud, cloud, leaf=8)
    squares, found = closest_points(probes, count, cloud[tree.order], *tree)
    every = np.square(probes[:, None] - cloud).sum(axis=2)
    np.testing.assert_allclose(squares, np.sort(every)[:, :count])
    np.testing.assert_allclose(squares, np.take_along_axis(every, found, axis=1))
    assert all(len(set(row)) == count for row in found)


def test_a_result_is_worked_out_once_for_a_surface_and_does_not_outlive_it():
    points = np.random.default_rng(0).random((200, 3))
    first, second = (Surface.of(Shape.cloud(points, "npy")) for _ in "ab")
    doubled = surfaces.once_each(lambda surface: 2 * surface.points)
    assert doubled(first) is doubled(first) is not doubled(second)
    result = weakref.ref(doubled(first))
    del first
    assert result() is None
