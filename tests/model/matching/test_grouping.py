import numpy as np
import pytest
from solids import bolt, bracket, placed, pose, scan, split

from anypose.model.matching import Surface
from anypose.model.matching.duplicates import grouping
from anypose.model.matching.duplicates.descriptors import Key


def find_duplicates(keys, fetch, cache=None, progress=lambda *_: None, **options):
    criteria = grouping.Criteria(**options)

    def judge_all(pairs):
        for source, target in (map(fetch, pair) for pair in pairs):
            yield source and target and grouping.judge(source, target, criteria)

    return grouping.group(keys, judge_all, criteria, cache, progress)


def library(shapes):
    surfaces = {name: Surface.of(shape) for name, shape in shapes.items()}
    keys = {name: Key.from_bytes(Key.of(s).to_bytes()) for name, s in surfaces.items()}
    return keys, surfaces.get


def outline(groups):
    return {g["representative"]: {m["name"]: m["verdict"] for m in g["members"]} for g in groups}


@pytest.fixture
def comparisons(monkeypatch):
    made, compare = [], grouping.compare
    monkeypatch.setattr(grouping, "compare", lambda *a, **k: made.append(a) or compare(*a, **k))
    return made


def test_copies_mirrors_and_sizes_are_grouped_and_revisions_are_not():
    keys, fetch = library(
        {
            "a scan": placed(scan(bracket()), pose(0)),
            "left": bracket(),
            "left again": placed(split(bracket(sides=20)), pose(1)),
            "left v2": bracket(hole=(43, 7)),
            "model": placed(bracket(), pose(2, 0.4)),
            "right": placed(bracket(), pose(3, -1)),
            "screw": bolt(4, 20),
        }
    )
    members = {"left again": "same", "right": "mirrored", "a scan": "same"}
    groups = find_duplicates(keys, fetch)
    assert outline(groups) == {"left": members | {"model": "scaled"}}
    assert [m["scale"] for m in groups[0]["members"]] == pytest.approx([1, 0.4, 1, 1], rel=1e-4)
    assert outline(find_duplicates(keys, fetch, allow_scale=False)) == {"left": members}


def test_near_matches_do_not_chain():
    keys, fetch = library({f"{i}": bracket(thickness=6 + 0.15 * i) for i in range(8)})
    groups = find_duplicates(keys, fetch, tolerance=0.2, allow_scale=False)
    assert len(groups) >= 3
    assert all(member["deviation"] <= 0.21 for group in groups for member in group["members"])


def test_a_tolerance_is_converted_for_shapes_that_state_their_units():
    shapes = {f"{t}": placed(bracket(thickness=t, units="m"), pose(0, 1e-3)) for t in (6, 6.1, 7)}
    assert outline(find_duplicates(*library(shapes), tolerance=0.2)) == {"6": {"6.1": "same"}}


def test_work_is_bounded_among_identical_shapes_and_size_series(comparisons):
    shapes = {f"copy {i}": bracket() for i in range(300)}
    shapes |= {f"bolt {i}": bolt(6, 10 + i / 2) for i in range(20)}
    groups = find_duplicates(*library(shapes))
    assert [len(group["members"]) for group in groups] == [299]
    assert len(comparisons) <= 20


def test_a_stopped_search_resumes_from_its_cache(comparisons):
    keys, fetch = library({f"{i}": placed(bracket(), pose(i)) for i in range(6)})
    cache = {}

    def stop(done, total):
        if len(comparisons) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        find_duplicates(keys, fetch, cache=cache, progress=stop)
    assert len(find_duplicates(keys, fetch, cache=cache)[0]["members"]) == len(comparisons) == 5
    find_duplicates(keys, fetch, tolerance=0.1, cache=cache)
    assert len(comparisons) == 10


def test_a_shape_that_has_gone_is_left_out():
    keys, fetch = library({f"{i}": placed(bracket(), pose(i)) for i in range(3)})
    groups = find_duplicates(keys, lambda name: None if name == "1" else fetch(name))
    assert outline(groups) == {"0": {"2": "same"}}


def test_neighbours_are_exact_as_the_set_grows():
    points = np.random.default_rng(0).random((700, 8))
    neighbours = grouping._Neighbours(len(points), 8)
    for count, point in enumerate(points):
        expected = np.linalg.norm(points[:count] - point, axis=1).argsort()[:4]
        assert [index for index, _ in neighbours.near(point)] == expected.tolist()
        neighbours.add(point)
        neighbours.plant()


def test_guessing_ahead_gives_the_groups_of_one_pair_at_a_time(monkeypatch):
    keys, fetch = library(
        {f"{i:02}": bracket(thickness=6 + 0.15 * (i * 7 % 10)) for i in range(12)}
    )
    options = {"tolerance": 0.2, "allow_scale": False, "cache": {}}
    ahead = find_duplicates(keys, fetch, **options)
    monkeypatch.setattr(grouping, "_WINDOW", 1)
    assert find_duplicates(keys, fetch, **options) == ahead
