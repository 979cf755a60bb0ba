"""Finding a shape's distinct components."""

import numpy as np
import pytest
from components import PIN, moved, scene, wedge
from scipy.spatial import KDTree
from solids import circle, extruded, pose, solid
from writers import CUBE, TRIANGLES, Gltf, lines, mesh_object, model_xml, package, stl, volume

from anypose.model.assemblies import bill_of_materials, find_components
from anypose.model.errors import LimitError
from anypose.model.formats import read
from anypose.model.limits import Limits
from anypose.model.shape import Shape

BLOCK = CUBE[TRIANGLES]


def flat(*bodies):
    shape = solid(*bodies)
    return read(stl(shape.points, shape.faces))


def counts(shape):
    return [item.count for item in find_components(shape, Limits())]


def named(shape):
    return [(item.name, item.count) for item in find_components(shape, Limits())]


def assert_rebuilds(shape):
    """The components, in their rigid poses, are the whole shape."""
    copies = []
    for item in find_components(shape, Limits()):
        np.testing.assert_allclose(np.linalg.det(item.transforms), 1, atol=1e-4)
        assert volume(item.shape) > 0
        copies += [moved(item.shape.points[item.shape.faces], at) for at in item.transforms]
    rebuilt = solid(*copies)
    assert len(rebuilt.faces) == len(shape.faces)
    assert KDTree(shape.points).query(rebuilt.points)[0].max() < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_equal_bodies_are_counted_together_in_any_pose(seed):
    kinds = np.random.default_rng(seed).permutation([0, 0, 0, 1, 1, 2, 3, 3, 3, 3])
    parts = [wedge(), wedge(2.05), moved(wedge(), np.diag([-1, 1, 1, 1])), PIN]
    shape = flat(*(moved(parts[k], pose(seed * 10 + i)) + 200 * i for i, k in enumerate(kinds)))
    assert counts(shape) == [np.sum(kinds == kind) for kind in dict.fromkeys(kinds)]
    assert_rebuilds(shape)


def test_equal_bodies_whose_faces_come_in_another_order():
    shuffled = np.roll(np.random.default_rng(0).permutation(wedge()), 1, axis=1)
    shape = flat(wedge(), moved(shuffled, pose(1)) + 200, moved(shuffled, pose(2)) - 200)
    assert counts(shape) == [3]
    assert_rebuilds(shape)


def test_bodies_that_touch_stay_apart():
    assert counts(flat(BLOCK, BLOCK + [1, 0, 0], BLOCK + [2, 1, 0], BLOCK * 2 - 2)) == [3, 1]  # noqa: RUF005


def test_a_pin_in_too_tight_a_hole_is_no_cavity():
    plate = extruded([circle(0, 0, 9, 12), circle(0, 0, 1.99, 12)], -1, 10)
    assert counts(flat(plate, PIN)) == [1, 1]


ONE_OBJECT = {
    "unwelded": lambda: wedge(),
    "jittered": lambda: wedge() + np.random.default_rng(0).normal(0, 1e-3, wedge().shape),
    "cavity": lambda: np.vstack([BLOCK * 9, BLOCK[:, ::-1] + 2, BLOCK[:, ::-1] + 5]),
    "cavity that faces outwards": lambda: np.vstack([BLOCK + 2, BLOCK * 9]),
    "two sides": lambda: np.vstack([wedge(), wedge()[:, ::-1]]),
    "two sides in turn": lambda: np.hstack([wedge(), wedge()[:, ::-1]]).reshape(-1, 3, 3),
    "stray triangle": lambda: np.vstack([wedge(), BLOCK[:1] + 99]),
    "sheets through each other": lambda: np.vstack([BLOCK[:2], BLOCK[4:6] + 0.3 - np.eye(3)[0]]),
}


@pytest.mark.parametrize("name", ONE_OBJECT)
def test_one_object_is_not_shattered(name):
    shape = flat(ONE_OBJECT[name]())
    assert counts(shape) == []
    (entry,) = bill_of_materials(shape, Limits())[0]["components"]
    assert (entry["count"], entry["faces"]) == (1, len(shape.faces))


@pytest.mark.parametrize("name", list(ONE_OBJECT)[:6])
def test_nor_is_it_on_a_plate(name):
    part = ONE_OBJECT[name]()
    (item,) = find_components(flat(part, part + 100), Limits())
    assert (item.count, len(item.shape.faces)) == (2, len(part))


def test_a_body_within_a_cavity_is_free():
    items = find_components(flat(BLOCK * 9, BLOCK[:, ::-1] * 7 + 1, BLOCK + 4), Limits())
    assert [volume(item.shape) for item in items] == pytest.approx([9**3 - 7**3, 1])


def test_a_cloud_has_no_components():
    assert counts(Shape.cloud(np.vstack([CUBE, CUBE + 9]), "npy")) == []


def test_limits():
    shape = flat(BLOCK, BLOCK * 2 + 3, BLOCK * 3 + 9)
    with pytest.raises(LimitError, match="3 components"):
        find_components(shape, Limits(max_components=2))
    with pytest.raises(LimitError, match="3 instances"):
        find_components(shape, Limits(max_instances=2))


def test_a_mirrored_or_scaled_placement_is_another_component():
    scales = enumerate([1, -1, 1, 2, -1, 1])
    shape = read(scene([("wedge", wedge(), pose(seed, scale)) for seed, scale in scales]).glb())
    assert named(shape) == [("wedge", 3), ("wedge", 2), ("wedge", 1)]
    assert_rebuilds(shape)


def test_names_part_equal_meshes_only_where_the_file_has_instances():
    rows = [(name, wedge(), pose(seed)) for seed, name in enumerate(["steel", "brass", "steel"])]
    assert named(read(scene(rows).glb())) == [("steel", 2), ("brass", 1)]
    (item,) = find_components(read(scene(rows[:2]).glb()), Limits())
    assert (item.name, item.answer()["other_names"], item.count) == ("steel", ["brass"], 2)


def test_a_nameless_mesh_takes_the_nearest_name_above_it():
    file = scene([("SOLID", PIN, pose(0)), ("SOLID", PIN, pose(1)), ("\ud800\0", wedge(), pose(2))])
    file.tree["nodes"].append({"name": "pin", "children": [0, 1]})
    file.tree["scenes"][0]["nodes"] = [3, 2]
    pin, other = find_components(read(file.glb()), Limits())
    assert (pin.name, pin.count, other.name.isprintable()) == ("pin", 2, True)


def test_one_mesh_of_a_scene_is_split_into_bodies():
    both = solid(wedge(), PIN + 50, PIN - 50)
    assert counts(read(Gltf(both.points, both.faces).glb())) == [1, 2]


def test_3mf_components_within_components():
    objects = mesh_object(CUBE, TRIANGLES, 'id="1" name="block"')
    objects += '<object id="2" name="pair"><components><component objectid="1"/>'
    objects += '<component objectid="1" transform="1 0 0 0 1 0 0 0 1 3 0 0"/></components></object>'
    items = '<item objectid="2"/><item objectid="2" transform="0 1 0 -1 0 0 0 0 1 0 0 5"/>'
    shape = read(package(model_xml(objects, items)))
    assert named(shape) == [("block", 4)]
    assert_rebuilds(shape)


def obj(keyword, **runs):
    text = ""
    for name, triangles in runs.items():
        corners = np.arange(-3 * len(triangles), 0).reshape(-1, 3)
        text += f"{keyword} {name} A\n" + lines(triangles.reshape(-1, 3), prefix="v ")
        text += lines(corners, prefix="f ")
    return read(text.encode(), format="obj")


@pytest.mark.parametrize("keyword", "og")
def test_obj_objects_and_groups(keyword):
    shape = obj(keyword, pin=PIN, fork=np.vstack([BLOCK + 9, BLOCK + 12]), peg=PIN + 30)
    assert named(shape) == [("pin A", 2), ("fork A", 1)]
    assert_rebuilds(shape)


def test_obj_groups_that_are_patches_of_one_body():
    assert named(obj("g", top=PIN[:10], rest=PIN[10:])) == []
    assert named(obj("g", most=wedge()[:-1], label=wedge()[-1:])) == []
    assert named(obj("g", outer=BLOCK * 9, inner=BLOCK[:, ::-1] + 2)) == []
    both = obj("g", top=PIN[:10], rest=PIN[10:], block=BLOCK + 9)
    assert named(both) == [("top A", 1), ("block A", 1)]
