import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from solids import block, bolt, bracket, circle, extruded, placed, pose, ridged_rod, scan, solid

from anypose.model import compare, matching
from anypose.model.matching import Inspection, Surface
from anypose.model.shape import Shape

PART = bracket()
BOX = block(60, 40, 20)


def cloud(points):
    return Shape.cloud(points, "npy")


def with_bump(points, centre, height, radius=4):
    shares = np.linalg.norm(points - centre, axis=1) / radius
    return points + np.outer(height * np.cos(shares.clip(0, 1) * np.pi / 2) ** 2, [0, 0, 1])


def distances_to_box(points):
    beyond = np.abs(points - [30, 20, 10]) - [30, 20, 10]
    return np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(None, 0)


def in_box(place, transform, placing):
    """A box has four poses, so a place on it is taken back through the one that was found."""
    return (np.linalg.solve(np.array(transform) @ placing, [*place, 1]))[:3]


@pytest.mark.parametrize(("over", "height"), [(0.15, 2.2), (0, -1.0), (-0.4, 2.0)])
def test_a_dense_scan_is_measured_at_every_point(over, height):
    skin = scan(block(*np.add([60, 40, 20], 2 * over)), 60_000, noise=0.02).points - over
    points, placing = with_bump(skin, [45, 12, 20 + over], height, radius=2), pose(1)
    answer, truth = compare(placed(cloud(points), placing), BOX), distances_to_box(points)
    assert answer["verdict"] == "different"
    assert answer["deviations"]["source"]["max"] == pytest.approx(abs(truth).max(), rel=0.02)
    signed = answer["signed"]
    assert [*signed["percentiles"].values()][1:-1] == pytest.approx(
        np.percentile(truth, [5, 25, 50, 75, 95]), abs=0.02
    )
    assert signed["within"] == pytest.approx((abs(truth) <= answer["tolerance"]).mean(), abs=0.02)
    assert sum(signed["histogram"]["shares"]) == pytest.approx(1)
    region = max(answer["regions"], key=lambda region: abs(region["depth"]))
    assert region["change"] == ("added" if height > 0 else "removed")
    assert region["depth"] == pytest.approx(height + over, abs=0.12)
    assert in_box(region["centre"], answer["transform"], placing)[:2] == pytest.approx(
        [45, 12], abs=0.5
    )
    assert 2 < region["area"] < 13


def test_a_blob_that_the_held_sample_may_miss_still_decides_and_strays_do_not():
    points = scan(BOX, 200_000, noise=0.02).points
    strays = np.random.default_rng(0).uniform([-10, -10, 24], [70, 50, 30], (60, 3))
    answer = compare(cloud(np.vstack([points, strays])), BOX)
    assert (answer["verdict"], answer["regions"]) == ("same", [])
    assert answer["rmse"] < 0.03 < 10 < answer["deviations"]["source"]["max"]
    answer = compare(cloud(with_bump(points, [20, 20, 20], 1.2, radius=0.7)), BOX)
    assert (answer["verdict"], len(answer["regions"])) == ("different", 1)


@pytest.mark.parametrize("kinds", ["mesh on cloud", "cloud on cloud"])
def test_the_sign_says_that_the_source_stands_proud_whichever_is_the_cloud(kinds):
    dented = cloud(with_bump(scan(BOX, 12_000, noise=0.02).points, [30, 20, 20], -2, radius=8))
    source = BOX if kinds == "mesh on cloud" else scan(BOX, 12_000, noise=0.02, seed=1)
    region = compare(placed(source, pose(2)), dented)["regions"][0]
    assert region["depth"] == pytest.approx(2, abs=0.2)
    assert region["centre"][:2] == pytest.approx([30, 20], abs=1)


@pytest.mark.parametrize("flipped", [slice(0), slice(None), slice(None, None, 3)])
def test_the_sign_does_not_depend_on_winding(flipped):
    faces = BOX.faces.copy()
    faces[flipped] = faces[flipped, ::-1]
    answer = compare(block(60.6, 40.6, 20.6), replace(BOX, faces=faces))
    assert answer["signed"]["percentiles"]["p50"] == pytest.approx(0.3, abs=0.01)
    assert answer["signed"]["over"] > 0.99


def test_a_revision_is_laid_on_what_did_not_change():
    def plate(length):
        outline = np.array([[0, 0], [length, 0], [length, 40], [0, 40]])
        return solid(extruded([outline, circle(10, 10, 3), circle(25, 28, 4)], 0, 8))

    answer = compare(placed(plate(86), pose(3)), plate(80))
    assert answer["transform"] @ pose(3) == pytest.approx(np.eye(4), abs=0.01)
    [region] = answer["regions"]
    assert (region["change"], region["depth"]) == ("added", pytest.approx(6, abs=0.01))
    assert region["centre"] == pytest.approx([84, 20, 4], abs=1.5)
    assert answer["similarity"] > 0.7 > compare(bolt(12, 60), plate(80))["similarity"]


def test_a_moved_hole_is_one_region_added_and_one_removed():
    regions = compare(placed(bracket(hole=(33, 7)), pose(4)), PART)["regions"]
    places = {region["change"]: region["centre"] for region in regions}
    assert len(regions) == 2
    assert places["added"] == pytest.approx([45, 7, 3], abs=0.5)
    assert places["removed"] == pytest.approx([33, 7, 3], abs=0.5)


@pytest.mark.parametrize("source", [bolt(12, 60), scan(bolt(12, 60))])
def test_a_brief_inspection_of_unrelated_shapes_has_true_maxima(source):
    found = matching.compare(Surface.of(source), Surface.of(PART), pieces=False)
    answer = Inspection.of(found, brief=True).answer()
    points = source.points if source.faces is None else scan(source, 20_000, noise=0).points
    moved = placed(cloud(np.vstack([points, source.points])), found.transform).points
    most = KDTree(scan(PART, 50_000, noise=0).points).query(moved)[0].max()
    assert answer["deviations"]["source"]["max"] == pytest.approx(most, rel=0.02)


def test_coloured_files_hold_the_aligned_source_and_its_deviations():
    points = with_bump(scan(PART, noise=0.02).points, [30, 7, 6], 2)
    source = placed(cloud(points), pose(5))
    ply = trimesh.load(io.BytesIO(compare(source, PART, output="ply")), "ply")
    assert ply.vertices == pytest.approx(points, abs=0.02)
    deviations = ply.metadata["_ply_raw"]["vertex"]["data"]["deviation"]
    red, green, _, _ = ply.colors[[deviations.argmax(), abs(deviations).argmin()]].T
    assert deviations.max() > 1.5 and red[0] > green[0] and red[1] < green[1]
    file = compare(
        placed(bracket(thickness=5), pose(5, -1)), placed(PART, pose(0, -1)), output="glb"
    )
    mesh = trimesh.load(io.BytesIO(file), "glb").geometry["shape"]
    assert mesh.area == pytest.approx(trimesh.Trimesh(bracket(thickness=5).points, PART.faces).area)
    red, _, blue, _ = mesh.visual.vertex_attributes["color"].T.astype(int)
    assert (blue > red + 60).any()


def depth_view(shape, direction, smooth=0.0, seed=0):
    """What is foremost along a direction, with a sensor's grain, its smooth error and outliers."""
    rng, frame = np.random.default_rng(seed), np.linalg.svd([direction]).Vh
    frame[0] = direction / np.linalg.norm(direction)
    depth, u, v = (scan(shape, 150_000, noise=0, seed=seed).points @ frame.T).T
    order = np.argsort(-depth)
    seen = order[np.unique((u // 0.7 * 1e4 + v // 0.7)[order], return_index=True)[1]]
    depth, u, v = depth[seen], u[seen], v[seen]
    depth += rng.normal(0, 0.03 + smooth / 4, len(u)) + smooth * np.sin(u / 5) * np.cos(v / 4 + 1)
    depth -= rng.exponential(8 * smooth, len(u)) * (rng.random(len(u)) < 0.03)
    return cloud(np.column_stack([depth, u, v]) @ frame)


def test_a_real_sensors_view_is_a_piece_of_its_model_and_of_no_shrunken_one():
    model = placed(ridged_rod(27, 6, sides=32, steps=40), np.diag([1.6, 1.1, 2, 1]))
    view = Surface.of(placed(depth_view(model, [1, 0.6, 0.5], smooth=0.9), pose(6)))
    rivals = [placed(BOX, pose(0, 0.3)), bolt(24, 70), model]
    for tolerance in (None, 2.5):
        found = [matching.compare(view, Surface.of(each), tolerance, True) for each in rivals]
        assert [each.verdict for each in found] == ["different", "different", "partial"]


@pytest.mark.parametrize("table", [False, True])
def test_two_views_overlap_and_align_even_on_a_table(table):
    def views(*bodies):
        scene = solid(*bodies, *[block(130, 120, 0.01).points - [35, 40, 0]] * table)
        return depth_view(scene, [0.8, 0.3, 0.7]), depth_view(scene, [0.2, 0.9, 0.7], seed=1)

    first, second = views(block(50, 30, 12).points, block(15, 20, 35).points + 4)
    answer = compare(placed(second, pose(7)), first)
    assert answer["verdict"] == "different" and answer["overlap"] > 0.5
    assert (answer["transform"] @ pose(7))[:3, :3] == pytest.approx(np.eye(3), abs=0.02)
    assert compare(views(bolt(20, 40).points + 13)[1], first)["overlap"] == 0
