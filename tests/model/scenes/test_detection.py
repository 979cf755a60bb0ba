from dataclasses import replace

import numpy as np
import pytest
from clouds import cloud_of
from scipy.spatial.transform import Rotation
from simulator import overlap, photograph, room, simulate
from things import household, slab

from anypose.model import InputError
from anypose.model.samples import sample_mesh
from anypose.model.scenes.depth import Camera, look_at, render
from anypose.model.scenes.detection import detect
from anypose.model.scenes.sample import sample_scan
from anypose.model.scenes.scan import prepare_scan
from anypose.model.scenes.splitting import split
from anypose.model.shape import Shape


def objects_of(points, viewpoint=None):
    scan = prepare_scan(replace(Shape.cloud(points, "npy"), viewpoint=viewpoint))
    return split(scan)[scan.owner]


def placed(*places):
    poses = np.tile(np.eye(4), (len(places), 1, 1))
    poses[:, :3, 3] = places
    return poses


@pytest.fixture(scope="module")
def frame():
    return simulate(household(6, 1), 1, "stacked", rows=240)


def test_rays_meet_a_floor_that_reaches_behind_the_camera():
    floor = slab((-9, 2, -9), (9, 2, 9))
    camera = Camera.centred(30, 40)
    depth, seen = render(floor.points, floor.faces, camera)
    assert (seen[:15] == -1).all() and (seen[25:] >= 0).all()
    assert camera.points(depth)[25:, :, 1] == pytest.approx(2)


@pytest.mark.parametrize("layout", ["touching", "stacked", "bin"])
def test_crowds_are_split(layout):
    frames = [simulate(household(9, seed), seed, layout, rows=360) for seed in (1, 2)]
    scores, each = zip(*(overlap(objects_of(f.points), f.labels) for f in frames), strict=True)
    assert np.mean(scores) > 0.86
    assert np.mean(np.concatenate(each) > 0.75) > 0.75


@pytest.mark.parametrize(("rows", "noise"), [(240, 0.3), (480, 3)])
def test_furniture_is_whole_and_walls_are_gone_even_where_depth_comes_in_steps(rows, noise):
    names, frame = room(1, rows, noise)
    found = objects_of(frame.points)
    each = overlap(found, frame.labels)[1]
    assert each[np.array(names) != "bottle"].min() > 0.75
    assert found.max() < len(names)


def test_a_table_that_fills_the_view_is_a_support_though_the_floor_is_below_it():
    things = [slab((0, 0, 0), (0.1, 0.07, 0.15)), sample_mesh("bottle")]
    fixtures = [slab((-0.5, -0.3, -0.04), (0.5, 0.3, 0)), slab((-3, -3, -0.7), (3, 3, -0.7))]
    view, rng = look_at((0.1, -0.7, 0.6), (0, 0, 0)), np.random.default_rng(0)
    frame = photograph(things, placed((-0.2, 0, 0), (0.1, 0, 0)), fixtures, view, rng, 240)
    found = objects_of(frame.points)
    assert found.max() == 1 and overlap(found, frame.labels)[0] > 0.93


@pytest.mark.parametrize("seed", range(3))
def test_no_pose_unit_or_order_changes_the_objects(frame, seed):
    rng = np.random.default_rng(seed)
    scale, order = 10 ** rng.uniform(-3, 3), rng.permutation(len(frame.points))
    shift = scale * rng.normal(0, 100, 3)
    points = scale * Rotation.random(rng=seed).apply(frame.points[order]) + shift
    assert np.mean(objects_of(points, shift) == objects_of(frame.points)[order]) > 0.999


def test_the_origin_is_the_viewpoint_only_if_the_scan_looks_seen_from_there(frame):
    assert prepare_scan(Shape.cloud(frame.points, "npy")).viewpoint.tolist() == [0, 0, 0]
    for eye in ([0, -1, -2], [1, 0, -0.5], -frame.points.mean(axis=0)):
        scan = prepare_scan(Shape.cloud(frame.points + eye, "npy"))
        assert scan.viewpoint is None
        assert np.mean(((eye - scan.points) * scan.normals).sum(axis=1) > 0) > 0.97
        assert overlap(split(scan)[scan.owner], frame.labels)[0] > 0.86


def test_a_room_scanned_from_all_sides_in_map_coordinates(model):
    rng, names = np.random.default_rng(0), ["table", "chair", "lamp"]
    things = [np.add(cloud_of(n, 5000 - 1500 * i), [1.9 * i, 0, 0]) for i, n in enumerate(names)]
    shell = rng.uniform([-1, -1.5, 0], [5, 2, 2.5], (6, 8000, 3))
    for side, wall in enumerate(shell):
        wall[:, side % 3] = [-1, -1.5, 0, 5, 2, 2.5][side]
    points = np.concatenate([*things, *shell]) + np.array([5e5, 4e6, 100])
    body = detect(points + rng.normal(0, 0.002, points.shape), model=model)
    assert sorted(each["predictions"][0]["label"] for each in body["objects"]) == sorted(names)
    assert body["viewpoint"] is None


def test_a_mesh_gets_a_label_for_each_triangle(model):
    parts = [slab((-2, -2, 0), (2, 2, 0)), sample_mesh("chair", fine=True)]
    corners = np.concatenate([part.points[part.faces] for part in parts]).reshape(-1, 3)
    body = detect(Shape.mesh(corners, np.arange(len(corners)).reshape(-1, 3), "stl"), model=model)
    assert [each["predictions"][0]["label"] for each in body["objects"]] == ["chair"]
    assert body["element"] == "face" and len(body["labels"]) == len(corners) // 3
    assert set(body["labels"][:12]) == {-1} and np.mean(np.equal(body["labels"], 0)) > 0.9


def test_the_sample_holds_its_furniture(model):
    found = detect(sample_scan(), model=model)["objects"]
    assert len(found) == 4
    assert [each["points"] for each in found] == sorted((o["points"] for o in found), reverse=True)


def test_a_lone_object_is_not_taken_for_a_floor(model):
    (found,) = detect(cloud_of("chair", 20_000), model=model)["objects"]
    assert found["points"] > 19_000 and found["predictions"][0]["label"] == "chair"


@pytest.mark.parametrize("name", ["table", "chair", "bottle"])
@pytest.mark.parametrize("count", [2048, 20_000])
def test_a_lone_object_comes_back_whole(name, count, model):
    (found,) = detect(cloud_of(name, count), model=model)["objects"]
    assert found["points"] > 0.95 * count


def test_a_crop_of_two_flat_faces_is_an_object(model):
    u, v = np.random.default_rng(0).uniform(-0.1, 0.1, (2, 9000))
    (found,) = detect(np.column_stack([u, v, 1 + np.abs(u)]), model=model)["objects"]
    assert found["points"] > 8500


def test_a_distant_origin_is_not_taken_for_the_sensor(frame):
    for way in ([1, 0, 0.3], [-1, 0, 0.3], [0, -1, -1], [0, 1, 1]):
        assert (
            prepare_scan(Shape.cloud(frame.points + np.multiply(way, 40), "npy")).viewpoint is None
        )


def test_a_bare_table_holds_no_object(model):
    flat = np.random.default_rng(0).random((500, 3)) * [1, 1, 0]
    for points in (simulate([], rows=240).points, flat):
        body = detect(points, model=model)
        assert body["objects"] == [] and set(body["labels"]) == {-1}


def test_stray_points_change_nothing(frame):
    strays = np.random.default_rng(0).normal(0, 1, (40, 3)) * np.logspace(0, 9, 40)[:, None]
    found = objects_of(np.vstack([frame.points, strays]), np.zeros(3))
    assert overlap(found[:-40], frame.labels)[0] > 0.86 and set(found[-40:]) == {-1}


@pytest.mark.parametrize("points", [np.eye(3), np.ones((99, 3)), np.eye(3).repeat(50, axis=0)])
def test_too_few_points_are_refused(points, model):
    with pytest.raises(InputError, match="distinct points"):
        detect(points, model=model)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spread", [(1, 0, 0), (1, 1, 1), (1, 1e-9, 0), (1e50, 1e50, 1e50)])
def test_clouds_with_no_surface_get_an_answer(spread, model):
    for count in (40, 3000):
        points = np.random.default_rng(0).random((count, 3)) * spread
        assert len(detect(points, model=model)["labels"]) == count
