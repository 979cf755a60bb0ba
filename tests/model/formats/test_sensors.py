"""Depth images, PTX, bare lidar sweeps, and viewpoints."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from writers import cloud, pcd, png, ptx, sweep

from anypose.model.errors import InputError, LimitError, UnknownFormatError
from anypose.model.formats import read
from anypose.model.limits import Limits

STEPS = np.array([[1000, 0, 2000], [65535, 500, 40_000]], np.uint16)
CAMERA = (100, 50, 1, 0.5)


def test_a_depth_image_is_points_in_metres():
    shape = read(png(STEPS), intrinsics=CAMERA)
    expected = [[-0.01, -0.01, 1], [0.02, -0.02, 2], [0, 0.005, 0.5], [0.4, 0.4, 40]]
    np.testing.assert_allclose(shape.points, expected)
    assert shape.kept.tolist() == [True, False, True, False, True, True]
    assert (shape.units, shape.grid, shape.dropped_points) == ("m", (2, 3), 2)
    assert shape.viewpoint.tolist() == [0, 0, 0]
    finer = read(png(STEPS), intrinsics=CAMERA, depth_unit=1e-4)
    np.testing.assert_allclose(finer.points, shape.points / 10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give `intrinsics`"),
        ({"intrinsics": (1, 1, 1)}, "four numbers"),
        ({"intrinsics": "1234"}, "four numbers"),
        ({"intrinsics": (0, 1, 1, 1)}, "above zero"),
        ({"intrinsics": (1, 1, 1, np.nan)}, "four numbers"),
        ({"intrinsics": (1e-320, 1, 1, 1)}, "out of range"),
        ({"intrinsics": CAMERA, "depth_unit": 0}, "`depth_unit` must"),
        ({"intrinsics": CAMERA, "viewpoint": (0, np.inf, 0)}, "`viewpoint` must"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(InputError, match=message):
        read(png(STEPS), **options)


def test_depth_image_faults():
    with pytest.raises(InputError, match="No pixel"):
        read(png(0 * STEPS), intrinsics=CAMERA)
    with pytest.raises(LimitError, match="points"):
        read(png(STEPS), intrinsics=CAMERA, limits=Limits(max_points=5))
    data = png(np.random.default_rng(0).integers(1, 9999, (20, 20), np.uint16))
    for size in range(1, len(data) - 30, 29):
        with pytest.raises(InputError):
            read(data[:size], format="png", intrinsics=CAMERA)


def test_the_viewpoint_is_the_option_or_else_what_the_file_states():
    stated = pcd(cloud(), viewpoint="1 2 3 1 0 0 0")
    assert read(stated).viewpoint.tolist() == [1, 2, 3]
    assert read(stated, viewpoint=(4, 5, 6)).viewpoint.tolist() == [4, 5, 6]
    assert read(pcd(cloud(), viewpoint="0 0 0 0 1 0 0")).viewpoint.tolist() == [0, 0, 0]
    assert read(pcd(cloud())).viewpoint is None


def test_ptx_scans_in_their_poses():
    pose, local = np.eye(4), cloud()
    pose[:3, :3], pose[:3, 3] = Rotation.random(rng=0).as_matrix(), [5e5, 4e6, 12]
    local[4] = 0
    placed = np.delete(local, 4, axis=0) @ pose[:3, :3].T + pose[:3, 3]
    one = read(ptx(local, pose, rows=5))
    np.testing.assert_allclose(one.points, placed, rtol=0, atol=1e-8)
    assert (one.format, one.units, one.grid, one.dropped_points) == ("ptx", "m", (8, 5), 1)
    assert one.viewpoint.tolist() == [5e5, 4e6, 12]
    two = read(ptx(cloud()) + ptx(local, pose))
    np.testing.assert_allclose(two.points, np.vstack([cloud(), placed]), rtol=0, atol=1e-8)
    assert (two.grid, two.viewpoint) == (None, None)


def test_ptx_faults():
    with pytest.raises(InputError, match="wrong count"):
        read(b"39" + ptx(cloud())[2:] + ptx(cloud()))
    with pytest.raises(InputError, match="content is PTX"):
        read(ptx(cloud()), name="scan.pts")


@pytest.mark.parametrize(("width", "layout"), [(4, "kitti"), (5, "nuscenes")])
def test_a_sweep_whose_size_fits_both_layouts(width, layout):
    data = sweep(cloud(100), width)
    for options in ({"name": "000001.pcd.bin"}, {"format": layout}):
        np.testing.assert_array_equal(read(data, **options).points, cloud(100))
    with pytest.raises(InputError, match="cut off"):
        read(data[:-4], format=layout)


@pytest.mark.parametrize("width", [3, 6, 7, 8])
@pytest.mark.parametrize("low", [0, -20])
@pytest.mark.parametrize("dtype", ["<f4", "<f8"])
def test_other_layouts_do_not_pass_for_a_sweep(width, low, dtype):
    records = np.random.default_rng(0).random((200, width))
    records[:, :3] = records[:, :3] * 40 + low
    data = records.astype(dtype).tobytes()
    with pytest.raises(InputError, match="format=kitti"):
        read(data, name="scan.bin")
    with pytest.raises(UnknownFormatError):
        read(data)


def test_a_layout_in_doubt_can_be_given():
    points = np.abs(cloud()) / 64
    with pytest.raises(InputError, match="leave doubt"):
        read(sweep(points), name="crop.bin")
    np.testing.assert_array_equal(read(sweep(points), format="kitti").points, points)
