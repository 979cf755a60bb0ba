import json
from dataclasses import replace

import numpy as np
import pytest
from clouds import blob, lattice
from hypothesis import given
from hypothesis import strategies as st
from solids import bolt, bracket, circle, disc, extruded, placed, pose, scan, solid, split

from anypose.model.errors import InputError
from anypose.model.matching import Inspection, Surface, compare
from anypose.model.shape import Shape

PART = bracket()
ALIGNED = 0.2  # mm: 0.3% of the bracket's diagonal


def compared(source, target, **options):
    return compare(Surface.of(source), Surface.of(target), **options)


def answered(source, target, deviations=False, **options):
    return Inspection.of(compared(source, target, **options)).answer(deviations)


def drift(found, placing, part=PART):
    """How far the transform leaves any vertex from where it began."""
    back = placed(part, found.transform @ placing)
    return np.linalg.norm(back.points - part.points, axis=1).max()


def cloud(points):
    return Shape.cloud(points, "npy")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("source", "scale", "verdict"),
    [
        (split(PART), 1, "same"),
        (bracket(sides=14), 1, "same"),
        (scan(PART), 1, "same"),
        (scan(PART, 600), 1, "undecided"),
        (PART, -1, "mirrored"),
        (scan(PART), -1, "mirrored"),
        (PART, 1 / 25.4, "scaled"),
        (scan(PART), -1000, "scaled"),
        (bracket(hole=(42, 7)), 1, "different"),
        (scan(bracket(hole=(40, 7))), 1, "different"),
    ],
)
def test_verdict_and_alignment_from_any_pose(source, scale, verdict, seed):
    placing = pose(seed, scale)
    found = compared(placed(source, placing), PART)
    assert (found.verdict, found.reflected) == (verdict, scale < 0)
    assert found.scale == pytest.approx(1 / abs(scale))
    assert drift(found, placing) < ALIGNED


def test_any_size_is_scaled_only_when_allowed():
    placing = pose(0, 1.37)
    assert compared(placed(PART, placing), PART).verdict == "different"
    for source in (PART, scan(PART)):
        found = compared(placed(source, placing), PART, allow_scale=True)
        assert found.verdict == "scaled"
        assert found.growth == pytest.approx(1.37, rel=1e-3)
    assert compared(placed(PART, pose(0)), PART, allow_scale=True).verdict == "same"


def test_a_revision_in_other_units_is_still_laid_on_the_part():
    placing = pose(0, 1 / 25.4)
    found = compared(placed(bracket(hole=(42, 7)), placing), PART)
    assert found.verdict == "different"
    assert drift(found, placing) < ALIGNED


def test_units_are_converted_or_inferred():
    metres = replace(placed(PART, pose(1, 1e-3)), units="m")
    for target, assumed in ((bracket(units="mm"), None), (PART, "mm")):
        answer = answered(metres, target)
        assert (answer["verdict"], answer["assumed_units"]) == ("same", assumed)
        assert answer["scale"] == pytest.approx(1000)
    assert compared(bracket(units="in"), bracket(units="mm")).verdict == "scaled"


def test_a_symmetric_part_is_its_own_mirror_image():
    assert compared(placed(bolt(6, 30), pose(2, -1)), bolt(6, 30)).verdict == "same"


@pytest.mark.parametrize("source", [disc(), disc(sides=48), scan(disc(), 12_000)])
def test_a_round_part_is_turned_until_its_one_hole_fits(source):
    placing = pose(3)
    found = compared(placed(source, placing), disc())
    assert found.verdict == "same"
    assert (found.transform @ placing @ [20, 0, 2.5, 1])[:2] == pytest.approx([20, 0], abs=0.3)
    assert compared(placed(source, placing), disc(pin=(17, 0))).verdict == "different"


def test_a_small_hole_moved_in_thin_sheet_is_a_difference():
    def sheet(x):
        outline = np.array([[0, 0], [200, 0], [200, 100], [0, 100]])
        return solid(extruded([outline, circle(x, 30, 1.5)], 0, 0.3))

    assert compared(placed(split(sheet(60)), pose(0)), sheet(60)).verdict == "same"
    assert compared(placed(sheet(66), pose(0)), sheet(60)).verdict == "different"


def test_deviations_are_in_the_files_units_and_say_where():
    answer = answered(placed(bracket(hole=(43, 7)), pose(4)), PART, deviations=True)
    assert 0.9 < answer["coverage"]["source"] < 1
    spread = answer["deviations"]["target"]
    assert spread["max"] == pytest.approx(2, abs=0.05)
    assert np.hypot(spread["worst"][0] - 44, spread["worst"][1] - 7) < 4.1
    assert max(spread["distances"]) == pytest.approx(spread["max"], rel=0.02)
    assert np.abs(spread["signed"]) == pytest.approx(spread["distances"])


def test_the_tolerance_decides():
    thicker = placed(bracket(thickness=6.1), pose(5))
    assert compared(thicker, PART, tolerance=0.03).verdict == "different"
    answer = answered(thicker, PART, tolerance=0.15)
    assert (answer["verdict"], answer["tolerance"]) == ("same", pytest.approx(0.15))
    for bad in (0, -1, np.nan, np.inf):
        with pytest.raises(InputError, match="positive length"):
            compared(PART, PART, tolerance=bad)


@pytest.mark.parametrize("seed", range(3))
def test_a_piece_is_found_within_the_whole(seed):
    points = scan(PART, 8000, seed=seed).points
    placing = pose(seed)
    piece = placed(cloud(points[points @ [1, -0.5, 1] < 25]), placing)
    found = compared(piece, PART)
    assert found.verdict == "partial"
    assert drift(found, placing) < ALIGNED
    reverse = answered(PART, piece)
    assert reverse["verdict"] == "different"
    assert reverse["coverage"]["target"] > 0.99


def test_a_lopsided_piece_has_a_greater_size_than_the_whole():
    points = scan(PART, 20_000).points
    piece = points[(points[:, 0] < 8) | ((points[:, 1] < 0.3) & (points[:, 2] > 5))]
    assert Surface.of(cloud(piece)).size > 1.4 * Surface.of(PART).size
    assert compared(placed(cloud(piece), pose(0)), PART).verdict == "partial"


def test_strays_in_a_scan_are_no_difference():
    strays = np.random.default_rng(0).uniform([-10, -10, -20], [70, 50, 20], (100, 3))
    assert compared(cloud(np.vstack([scan(PART).points, strays])), PART).verdict == "same"


def test_two_scans_at_map_coordinates():
    target = cloud(scan(PART, seed=1).points + np.array([5e5, 6e6, 100]))
    placing = pose(6)
    found = compared(placed(scan(PART), placing), target)
    assert found.verdict == "same"
    assert (found.transform @ placing)[:3, 3] == pytest.approx([5e5, 6e6, 100], abs=ALIGNED)
    assert compared(placed(scan(PART), pose(6, -1)), target).verdict == "mirrored"
    assert compared(scan(bolt(12, 60)), target).verdict == "different"


@pytest.mark.parametrize(
    "points", [blob(0), blob(1) * [1, 1, 0], lattice(6, 6, 6), lattice(99, 1, 1)]
)
def test_the_same_points_need_not_be_a_surface(points):
    found = compared(placed(cloud(points[::-1]), pose(7)), cloud(points))
    assert found.verdict == "same"
    assert Inspection.of(found).answer()["rmse"] < 1e-3


def test_a_mirrored_swarm():
    assert compared(placed(cloud(blob(0)), pose(7, -1)), cloud(blob(0))).verdict == "mirrored"


def test_the_right_size_ranks_first_and_same_before_mirrored():
    sizes = [(d, length) for d in (2.5, 3, 4) for length in (58, 59, 60, 61)]
    query = Surface.of(placed(scan(bolt(3, 60), noise=0.06), pose(8)))
    assert min(sizes, key=lambda size: compare(query, Surface.of(bolt(*size))).rank) == (3, 60)
    rivals = [bolt(6, 30), placed(PART, pose(0, 25.4)), placed(PART, pose(0, -1)), PART]
    ranked = sorted((compared(PART, rival) for rival in rivals), key=lambda found: found.rank)
    assert [found.verdict for found in ranked] == ["same", "mirrored", "scaled", "different"]


@st.composite
def odd_shapes(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    extent = st.sampled_from([0, 1e-200, 1e-9, 1, 1, 1, 1e9, 1e40])
    points = rng.random((draw(st.sampled_from([3, 32, 200])), 3)) * [draw(extent) for _ in "xyz"]
    points[: draw(st.integers(0, 2))] += draw(extent)
    return Shape.mesh(
        points, rng.integers(len(points), size=(draw(st.integers(0, 2)) ** 6, 3)), "x"
    )


@given(odd_shapes(), odd_shapes(), st.sampled_from([None, 1e-300, 1e300]), st.booleans())
def test_any_two_shapes_get_a_finite_answer_or_a_clear_error(source, target, tolerance, scale):
    try:
        stored = Surface.from_bytes(Surface.of(target).to_bytes())
        found = compare(Surface.of(source), stored, tolerance, scale)
    except InputError:
        return
    json.dumps([Inspection.of(found).answer(deviations=True), found.rank], allow_nan=False)
