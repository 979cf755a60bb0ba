"""Pairs that look alike, and must not be called the same."""

from dataclasses import replace

import numpy as np
import pytest
from solids import (
    block,
    bolt,
    bracket,
    circle,
    disc,
    extruded,
    placed,
    pose,
    ridged_rod,
    rod,
    scan,
    solid,
    split,
)

from anypose.model import InputError, compare, find_duplicates, matching
from anypose.model.matching import Surface
from anypose.model.matching.surfaces.simplifying import simplify


def verdict(source, target, **options):
    return matching.compare(Surface.of(source), Surface.of(target), **options).verdict


def bent_sheet(thickness):
    """Its one shallow bend could pass for the facets of a curve."""
    line = np.array([[-200, 0], [0, 0], [260, 150]])
    lifts = np.array([[0, 1], [-0.268, 1], [-0.5, 0.866]])
    return solid(extruded([np.vstack([line, (line + thickness * lifts)[::-1]])], 0, 300))


def panel(bore, sides=32):
    outline = np.array([[0, 0], [900, 0], [900, 400], [0, 400]])
    return solid(extruded([outline, circle(40, 50, bore / 2, sides)], 0, 1.5))


# A part, another export of it, and a near miss.
FAMILIES = {
    "rod": (rod(8), rod(8, sides=20), rod(9)),
    "tube": (rod(10, bore=8), rod(10, bore=8, sides=48), rod(10, bore=6.4)),
    "sheet": (block(1000, 500, 1), split(block(1000, 500, 1)), block(1000, 500, 2)),
    "bent sheet": (bent_sheet(1), split(bent_sheet(1), 2), split(bent_sheet(1.25), 2)),
    "panel": (panel(3), panel(3, sides=16), panel(4)),
    "bracket": (bracket(), split(bracket(sides=20)), bracket(thickness=6.15)),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_another_section_differs_and_another_export_does_not(name):
    part, export, near_miss = FAMILIES[name]
    export, near_miss = placed(export, pose(1)), placed(near_miss, pose(2))
    assert verdict(export, part) == verdict(part, export, hasty=True) == "same"
    assert verdict(near_miss, part) == verdict(part, near_miss, hasty=True) == "different"


def test_duplicates_are_the_exports_and_not_the_near_misses():
    shapes = {
        f"{name} {index}": placed(shape, pose(index))
        for name, family in FAMILIES.items()
        for index, shape in enumerate(family)
    }
    groups = [
        sorted([group["representative"], *(member["name"] for member in group["members"])])
        for group in find_duplicates(shapes)
    ]
    expected = [[f"{name} 0", f"{name} 1"] for name in FAMILIES]
    assert sorted(groups) == sorted(expected)


@pytest.mark.parametrize("name", ["rod", "tube", "sheet"])
def test_a_scan_shows_the_section_unless_its_noise_hides_it(name):
    part, _, near_miss = FAMILIES[name]
    assert verdict(placed(scan(part, noise=0.15), pose(0)), part) == "same"
    assert verdict(placed(scan(near_miss, noise=0.15), pose(0)), part) == "different"
    assert verdict(scan(near_miss, noise=0.6), part) in ("different", "undecided")
    assert verdict(scan(near_miss), scan(part, seed=1)) in ("different", "undecided")


def test_a_decimated_freeform_mesh_is_still_the_same():
    lumps = Surface.of(ridged_rod(16, 3, sides=60, steps=40))
    points = lumps.points + np.random.default_rng(0).normal(0, 3e-4, lumps.points.shape)
    fine = replace(lumps, points=points)
    coarse = replace(
        fine, **dict(zip(("points", "faces"), simplify(points, fine.faces, 2400), strict=True))
    )
    assert verdict(placed(coarse.shape(), pose(0)), fine.shape()) == "same"


def test_what_simplifying_took_away_counts_against_a_match():
    fine, coarse = Surface.of(ridged_rod(1)), Surface.of(ridged_rod(1.25))
    stored = Surface.from_bytes(fine.to_bytes())
    assert matching.compare(coarse, stored, hasty=True).verdict in ("different", "undecided")
    own = matching.compare(fine, stored, hasty=True)
    assert own.verdict == "undecided" and "keep them in the collection" in own.reason


@pytest.mark.parametrize(
    ("part", "other"), [(bracket(), bracket(hole=(44, 7))), (disc(), disc(pin=(15, 0)))]
)
def test_sparse_clouds_are_undecided_and_say_why(part, other):
    for source in (part, other):
        answer = compare(placed(scan(source, 500), pose(0)), scan(part, 500, seed=1))
        assert answer["verdict"] == "undecided" and "too sparse" in answer["reason"]
    assert verdict(scan(bolt(12, 60), 500), scan(part, 500)) == "different"


def test_sparse_clouds_of_one_seed_are_the_same_only_if_their_points_are():
    points = scan(rod(8, 100), 500, noise=0)
    assert verdict(placed(points, pose(0)), points) == "same"
    assert verdict(scan(rod(8.3, 100), 500, noise=0), points) != "same"


def test_a_tolerance_is_in_units_or_its_own_and_is_never_most_of_the_shape():
    step = replace(placed(bracket(), pose(0, 1e-3)), units="m")
    thicker = bracket(thickness=6.3)
    for options in (
        {"tolerance": 0.1, "units": "mm"},
        {"tolerance": "0.1 mm"},
        {"tolerance": 1e-4},
    ):
        answer = compare(thicker, step, **options)
        assert (answer["verdict"], answer["tolerance"]) == ("different", pytest.approx(1e-4))
    assert compare(thicker, bracket(), tolerance="0.01in")["verdict"] == "same"
    for target, tolerance in ((step, 0.1), (step, 0.005), (bracket(), 20)):
        with pytest.raises(InputError, match="too large a share"):
            compare(bolt(6, 30), target, tolerance=tolerance)
    with pytest.raises(InputError, match="too large a share"):
        find_duplicates([step, step], tolerance="0.1m")
    with pytest.raises(InputError, match=r"such as 0\.1 or 0\.1mm"):
        compare(thicker, step, tolerance="0.1 furlong")


def test_shrinking_does_not_make_a_part_fit_a_tolerance():
    clip = placed(bracket(), pose(0, 1 / 30))
    other = bracket(hole=(35, 7), thickness=7)
    assert verdict(other, clip, tolerance=0.1, allow_scale=True) == "different"
    assert verdict(bracket(sides=24), clip, tolerance=0.1, allow_scale=True) == "scaled"
    assert not find_duplicates({"a": clip, "b": other, "c": bolt(9, 50)}, tolerance=0.1)
