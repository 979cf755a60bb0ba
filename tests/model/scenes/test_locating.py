"""Finding models and their poses in a scan, in process."""

from dataclasses import replace

import numpy as np
import pytest
from bins import CONTENTS, MM, PARTS, frame, right_ones
from simulator import simulate
from solids import block, bolt, bracket, extruded, placed, pose, scan, solid
from things import household

from anypose.model import InputError, locate
from anypose.model.matching import Surface
from anypose.model.matching.surfaces.vectors import moved
from anypose.model.scenes.locating import answers
from anypose.model.scenes.locating.descriptors import describe_views
from anypose.model.scenes.locating.queries import ViewQuery
from anypose.model.scenes.locating.surfels import spaced
from anypose.model.shape import Shape


def in_metres(shape):
    return replace(shape, points=shape.points * 1e-3)


@pytest.fixture(scope="module")
def answer():
    return locate(frame().points, PARTS, units="m", viewpoint=(0, 0, 0))


def test_each_copy_in_a_bin_is_found_once_and_nothing_else(answer):
    found = answer["instances"]
    assert sorted(right_ones(found, frame())) == [*range(len(CONTENTS))]
    assert [each["score"] for each in found] == sorted((f["score"] for f in found), reverse=True)
    assert (answer["searched"], answer["notes"], answer["viewpoint"]) == (3, [], [0, 0, 0])
    for each in found:
        assert (each["scale"], each["scan_units"], each["model_units"]) == (1e-3, "m", "mm")
        turn = np.array(each["transform"])[:3, :3] / each["scale"]
        np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)
        assert np.linalg.det(turn) > 0 and 0.3 < each["visible"] <= 1 and each["rmse"] < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_the_points_of_a_grid_are_grouped_alike_in_any_pose(seed):
    points, motion = np.mgrid[:20, :20, :1].reshape(3, -1).T.astype(float), pose(seed)
    normals = np.tile([0.0, 0, 1], (len(points), 1))
    means = spaced(points, normals, 1.7)[0]
    after = spaced(moved(points, motion), normals @ motion[:3, :3].T, 1.7)[0]
    np.testing.assert_allclose(after, moved(means, motion), atol=1e-9)


# In the last, rounding costs the scan a point, so that the search takes another course.
@pytest.mark.parametrize(
    ("seed", "scale", "far", "within"),
    [(1, 1, 0, 1e-6), (3, 1, 0, 1e-6), (5, 1, 0, 1e-6), (2, 1e3, 1e6, 2e-3)],
)
def test_the_scans_pose_and_unit_change_no_object_or_pose(answer, seed, scale, far, within):
    motion = pose(seed, scale)
    motion[:3, 3] += far
    found = locate(moved(frame().points, motion), PARTS, viewpoint=motion[:3, 3])["instances"]
    after = dict(zip(right_ones(found, frame(), motion), found, strict=True))
    assert len(found) == len(after) == len(answer["instances"])
    for k, one in zip(right_ones(answer["instances"], frame()), answer["instances"], strict=True):
        if one["id"] == "bracket":  # a bolt has six like poses
            poses = np.array([one["transform"], np.linalg.inv(motion) @ after[k]["transform"]])
            np.testing.assert_allclose(*moved(PARTS["bracket"].points, poses), atol=within)


def test_a_moved_view_gets_an_inferred_viewpoint_and_says_so():
    taken, motion = frame(1, "apart"), pose(3)
    motion[:3, 3] = -motion[:3, :3] @ taken.poses[3, :3, 3]  # the origin is now inside a bolt
    answer = locate(moved(taken.points, motion), {"bracket": PARTS["bracket"]})
    assert sorted(right_ones(answer["instances"], taken, motion)) == [0, 1, 2]
    ways = np.array([answer["viewpoint"], motion[:3, 3]])
    assert ways[0] @ ways[1] > 0.9 * np.linalg.norm(ways, axis=1).prod()
    assert "inferred" in answer["notes"][0]


def test_a_scan_from_all_sides_has_no_viewpoint_and_says_so():
    answer = locate(scan(PARTS["bracket"], 8000, 0.02).points, PARTS)
    assert [each["id"] for each in answer["instances"]] == ["bracket"]
    assert answer["viewpoint"] is answer["instances"][0]["visible"] is None
    assert "has no viewpoint" in answer["notes"][0]


def test_a_model_may_be_a_cloud_or_wound_inside_out():
    inverted = replace(PARTS["bolt"], faces=PARTS["bolt"].faces[:, ::-1].copy())
    models = {"bracket": scan(PARTS["bracket"], 4000, 0.02).points, "bolt": inverted}
    found = locate(frame().points, models)["instances"]
    assert sorted(right_ones(found, frame())) == [*range(len(CONTENTS))]


def test_a_flat_part_is_placed_by_its_outline():
    outline = np.array([(0, 0), (60, 0), (60, 15), (25, 15), (25, 40), (0, 30)], float)
    plate = solid(extruded([outline], 0, 2))
    taken = simulate([in_metres(plate)] * 2, 0, "apart", rows=240, noise=0.5)
    found = locate(taken.points, plate)["instances"]
    places = [moved(plate.points, np.array(each["transform"])) for each in found]
    for true in taken.poses:
        assert min(np.abs(moved(plate.points, true @ MM) - p).max() for p in places) < 0.002


def test_other_objects_give_an_empty_list():
    taken = simulate(household(5, 0), 0, rows=240)
    models = [placed(part, np.diag([2.5, 2.5, 2.5, 1])) for part in PARTS.values()]
    answer = locate(taken.points, models)
    assert (answer["instances"], answer["searched"]) == ([], 3)
    assert 0 < locate(taken.points, models, min_score=0)["instances"][0]["score"] < 0.5


def test_a_near_twin_is_not_taken_for_the_model():
    twin = bracket(hole=(35, 7))
    taken = simulate([in_metres(twin)] * 4, 0, "bin", rows=360, noise=0.5)
    assert locate(taken.points, PARTS)["instances"] == []
    found = locate(taken.points, PARTS | {"twin": twin})["instances"]
    assert [each["id"] for each in found] == ["twin"] * 4


def test_likely_poses_are_given_only_beside_a_convincing_one(monkeypatch):
    def found(best, **options):
        def scored(pool, *_):
            return zip((best, 0.6, 0.4), pool, strict=False)

        monkeypatch.setattr(answers, "scored", scored)
        answer = locate(frame().points, PARTS["bracket"], viewpoint=(0, 0, 0), **options)
        return [each["score"] for each in answer["instances"]], " ".join(answer["notes"])

    assert found(0.9) == ([0.9, 0.6], "")
    assert found(0.8, min_score=0.5) == ([0.8, 0.6], "")
    scores, note = found(0.8)
    assert scores == [] and "scores 0.80" in note


@pytest.mark.parametrize("shift", [0, 1])
def test_a_crop_of_one_object_keeps_its_flat_sides(shift):
    box = block(120, 80, 30)
    taken = simulate([in_metres(box)], 0, "apart", rows=300, noise=0.5)
    crop = taken.points[taken.labels == 0] + shift
    (found,) = locate(crop, PARTS | {"box": box})["instances"]
    middles = moved(box.points, np.array([found["transform"], taken.poses[0] @ MM])).mean(axis=1)
    assert found["id"] == "box" and np.abs(middles[0] - shift - middles[1]).max() < 0.002


def test_what_cannot_be_looked_for_is_named():
    empty = locate(simulate([], 0, "apart", rows=120).points, PARTS)
    assert empty["instances"] == [] and "no object" in empty["notes"][-1]
    answer = locate(frame().points, {"huge": bracket(units="m")}, units="m")
    assert (
        answer["searched"] == 0 and "too large to show in this scan: huge." in answer["notes"][-1]
    )


@pytest.mark.parametrize(
    ("models", "options", "cause"),
    [([], {}, "no models"), ({"a": b"?"}, {}, "model a"), (PARTS, {"min_score": 2}, "min_score")],
)
def test_bad_input_names_its_cause(models, options, cause):
    with pytest.raises(InputError, match=cause):
        locate(frame().points, models, **options)


def test_a_view_is_nearest_to_its_own_shape_in_any_pose_and_unit():
    shapes = [*PARTS.values(), bolt(14, 60), placed(bracket(), pose(0, 1.3))]
    stored = [describe_views(Surface.of(shape)) for shape in shapes]
    taken = frame(1, "apart")
    for label, name in enumerate(CONTENTS):
        view = Shape.cloud(moved(taken.points[taken.labels == label], pose(label)), "npy")
        vectors = ViewQuery.of(Surface.of(view)).vectors
        distances = [np.linalg.norm(rows - vectors[:, None], axis=2).min() for rows in stored]
        assert np.argmin(distances) == [*PARTS].index(name)
