"""What differs between two assemblies."""

import numpy as np
import pytest
from components import PIN, moved, scene, wedge
from scipy.spatial.transform import Rotation
from solids import circle, extruded, pose, solid

from anypose.model.assemblies import compare_components, labels
from anypose.model.formats import read
from anypose.model.limits import Limits
from anypose.model.matching import Surface, compare

BASE = extruded([circle(0, 0, 90, 5)], -9, -1)


def at(x, y, turn=0):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("z", turn, degrees=True).as_matrix()
    matrix[:2, 3] = x, y
    return matrix


def changes(source, target, tolerance=None):
    whole = compare(Surface.of(source), Surface.of(target), hasty=True)
    return compare_components(source, target, whole, Limits(), tolerance)


def brief(found):
    lists = {kind: found[kind] for kind in ("added", "removed", "moved", "changed")}
    return {k: [(c["name"], c["count"]) for c in v] for k, v in lists.items() if v} | {
        "unchanged": found["unchanged"]
    }


def flat(parts, matrix):
    return solid(*(moved(mesh, matrix @ place) for _, mesh, place in parts))


OLD = [
    ("base", BASE, at(0, 0)),
    ("wedge", wedge(), at(-40, -40)),
    ("key", wedge() / 2, at(20, -40)),
    *(("pin", PIN, at(x, 30)) for x in (0, 10, 20, 30)),
]
NEW = [
    ("base", BASE, at(0, 0)),
    ("wedge", wedge(3), at(-40, -40)),
    ("pin", PIN, at(0, 30)),
    ("pin", PIN, at(10, 30, 90)),  # which its symmetry hides
    ("pin", PIN, at(20, 30)),
    ("pin", PIN, at(30, 31)),
    *(("stud", PIN * 2, at(x, 0)) for x in (50, 60)),
]


def test_added_removed_moved_and_changed():
    found = changes(read(scene(OLD).glb()), read(scene(NEW).glb()))
    assert brief(found) == {
        "unchanged": 4,
        "added": [("stud", 2)],
        "removed": [("key", 1)],
        "moved": [("pin", 1)],
        "changed": [("wedge", 1)],
    }
    np.testing.assert_allclose(found["moved"][0]["source_centres"], [[30, 30, 4.5]], atol=1e-4)
    np.testing.assert_allclose(found["moved"][0]["centres"], [[30, 31, 4.5]], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_same_changes_without_names_and_in_any_pose(seed):
    found = changes(flat(OLD, pose(seed)), flat(NEW, pose(seed + 9)))
    assert brief(found) == {
        "unchanged": 4,
        "added": [("body 4", 2)],
        "removed": [("body 3", 1)],
        "moved": [("body 3", 1)],
        "changed": [("body 2", 1)],
    }
    expected = pose(seed + 9) @ np.linalg.inv(pose(seed))
    np.testing.assert_allclose(found["transform"], expected, atol=1e-6)


def test_a_turn_in_place_is_a_move_and_a_tolerance_hides_a_small_one():
    turned = [*OLD[:3], ("pin", PIN, at(0, 30, 15)), ("pin", PIN, at(10.05, 30)), *OLD[5:]]
    source, target = flat(OLD, np.eye(4)), flat(turned, np.eye(4))
    assert brief(changes(source, target, 0.01)) == {"unchanged": 5, "moved": [("body 4", 2)]}
    assert brief(changes(source, target, 0.2)) == {"unchanged": 7}


def test_other_units_and_another_mesh_are_no_change():
    fine = extruded([circle(0, 0, 2, 48)], 0, 9)
    coarse = extruded([circle(0, 0, 2, 24)], 0, 9)
    source, target = ([*OLD[:3], *(("pin", m, p) for _, _, p in OLD[3:])] for m in (fine, coarse))
    in_metres = solid(flat(source, pose(0)).points / 1000, units="m")
    assert brief(changes(in_metres, flat(target, np.eye(4)))) == {"unchanged": 7}


def test_a_single_part_has_no_changes():
    assert changes(solid(wedge()), flat(OLD, np.eye(4))) is None


def test_labels_are_unique():
    assert labels("f", ["a", "a (2)", "a", "b"], {"f#b"}) == [
        "f#a",
        "f#a (2)",
        "f#a (3)",
        "f#b (2)",
    ]
