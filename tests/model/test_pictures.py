import io

import numpy as np
import pytest
from PIL import Image
from solids import bracket, placed, pose, scan

from anypose.model.errors import InputError
from anypose.model.render.drawing import Drawing, camera
from anypose.model.render.pictures import picture
from anypose.model.shape import Shape


def pixels(shape, colours=None, size=64, view=None):
    return np.asarray(Image.open(io.BytesIO(picture(shape, colours, size, view)))).astype(int)


@pytest.mark.parametrize("shape", [bracket(), scan(bracket())])
def test_a_shape_looks_the_same_in_any_pose(shape):
    image = pixels(shape)
    alpha = image[..., 3]
    assert 0.15 < (alpha == 255).mean() < 0.8
    assert ((alpha > 0) & (alpha < 255)).any()
    assert np.ptp(image[alpha == 255, 2]) > 40
    assert np.abs(pixels(placed(shape, pose(0, 1e3))) - image).mean() < 0.5


def test_a_mirror_image_looks_like_one():
    left, right = (pixels(placed(bracket(), pose(1, sign)))[..., 3] for sign in (1, -1))
    assert np.abs(left - right[:, ::-1]).mean() < 6 < np.abs(left - right).mean()


def test_the_nearer_face_gives_the_colour():
    corners = np.array([[0, 0, 0], [9, 0, 0], [0, 4, 0]])
    shape = Shape.mesh([*corners, *(corners + np.array([0, 0, 0.01]))], [[0, 1, 2], [3, 4, 5]], "x")
    image = pixels(shape, np.array([[255, 0, 0], [0, 255, 0]], np.uint8))
    red, green, blue = image[image[..., 3] == 255, :3].mean(axis=0)
    assert max(red, green) > 20 * min(red, green)
    assert blue == 0


def test_odd_shapes_draw_and_bad_arguments_are_refused():
    assert pixels(Shape.cloud([[1, 2, 3]], "x"))[..., 3].any()
    assert not pixels(Shape.mesh(np.zeros((3, 3)), [[0, 1, 2]], "x")).any()
    with pytest.raises(InputError, match="colours"):
        picture(bracket(), np.zeros((2, 3), np.uint8))
    with pytest.raises(InputError, match="size"):
        picture(bracket(), size=0)


@pytest.mark.parametrize("count", [2000, 50_000])
def test_a_cloud_is_drawn_as_a_surface_in_its_points_colours(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    colours = np.where(points[:, 2:] > 0, [255, 0, 0], [0, 0, 255]) * (points[:, :1] > -0.2)
    points[0] = 1e4  # a stray
    image = pixels(Shape.cloud(points, "x"), colours, 128, camera(0, 0))
    rows, columns = np.mgrid[-63.5:64, -63.5:64]
    inside = np.hypot(rows, columns) < 50
    assert (image[inside, 3] == 255).all() and not image[np.hypot(rows, columns) > 59].any()
    assert (image[inside & (rows < -6), 0] > 50).mean() > 0.99
    assert (image[inside & (rows > 6), 2] > 50).mean() > 0.99


def test_a_place_is_projected_to_where_it_is_drawn():
    corners = np.array([[5, 0, 0], [5, 2, 0], [5, 0, 1]])
    shape, view = Shape.mesh(corners, [[0, 1, 2]], "x"), camera(0, 0)
    shares = Drawing.of(shape, 64).project(view, corners)
    np.testing.assert_allclose(shares, [[0.06, 0.72], [0.94, 0.72], [0.06, 0.28]])
    assert pixels(shape, view=view)[[44, 20, 20], [50, 5, 50], 3].tolist() == [255, 255, 0]
