import io

import numpy as np
import pytest
from PIL import Image
from solids import bracket, placed, pose, scan

from anypose.model.errors import InputError
from anypose.model.render.pictures import picture
from anypose.model.shape import Shape


def pixels(shape, colours=None, size=64):
    return np.asarray(Image.open(io.BytesIO(picture(shape, colours, size)))).astype(int)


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
