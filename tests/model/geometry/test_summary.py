import numpy as np
import pytest
from clouds import blob, cloud_of, turned

from anypose.model import InputError
from anypose.model.geometry.summary import measure
from anypose.model.shape import Shape

SQUARE = np.array([[0, 0, 0], [4, 0, 0], [4, 3, 0], [0, 3, 0], [99, 99, 99]])


def test_a_mesh_is_measured_by_the_vertices_that_its_faces_use():
    summary, _ = measure(Shape.mesh(SQUARE, [[0, 1, 2], [0, 2, 3]], "obj", "mm"), 64)
    assert summary == {
        "format": "obj",
        "kind": "mesh",
        "points": 5,
        "dropped_points": 0,
        "faces": 2,
        "surface_area": 12,
        "bbox_min": [0, 0, 0],
        "bbox_max": [4, 3, 0],
        "size": pytest.approx(5),
        "units": "mm",
    }


@pytest.mark.parametrize("count", [500, 2048, 30_000])
@pytest.mark.parametrize("strays", ["one", "clump", "haze"])
def test_size_leaves_strays_out(count, strays):
    chair, random = cloud_of("chair", count), np.random.default_rng(0)
    size = 2 * np.linalg.norm(chair - chair.mean(axis=0), axis=1).max()
    others = {
        "one": np.array([[0.9, 0, 0]]),
        "clump": random.normal(5, 0.01, (count // 20, 3)),
        "haze": random.uniform(-4, 4, (count // 100, 3)),
    }[strays] * size + chair.mean(axis=0)
    assert measure(Shape.cloud(chair, "npy"), 0)[0]["size"] == pytest.approx(size)
    summary, _ = measure(Shape.cloud(np.vstack([others, chair]), "npy"), 0)
    assert summary["size"] == pytest.approx(size, rel=0.02)
    assert summary["points"] == count + len(others)


def test_size_does_not_depend_on_pose():
    sizes = [measure(Shape.cloud(turned(blob(0), s) + 5e6, "npy"), 64)[0]["size"] for s in range(4)]
    np.testing.assert_allclose(sizes, sizes[0], rtol=1e-6)


def test_non_finite_points_are_dropped_with_their_faces():
    vertices = np.vstack([[np.nan, 0, 0], SQUARE])
    summary, _ = measure(Shape.mesh(vertices, [[0, 1, 2], [1, 2, 3]], "ply"), 64)
    assert (summary["dropped_points"], summary["faces"], summary["surface_area"]) == (1, 1, 6)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        (Shape.cloud([[np.nan] * 3], "npy"), "no finite points"),
        (Shape.mesh(SQUARE, [[0, 1, 1]], "obj"), "no area"),
        (Shape.cloud(blob(0) * 1e300, "npy"), "no real object"),
        (Shape.cloud(blob(0) * 1e-300, "npy"), "no real object"),
    ],
)
def test_what_is_no_shape_is_refused(shape, cause):
    with pytest.raises(InputError, match=cause):
        measure(shape, 64)
