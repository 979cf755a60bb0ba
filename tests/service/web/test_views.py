"""The views of two files, a scan and an assembly, each from its sample."""

import io
import json
import re

import numpy as np
from browsing import (
    card,
    drop,
    enter,
    expect,
    file,
    follow,
    open_file,
    press,
    rows_in,
    saved,
    settle,
    use,
    view,
)
from PIL import Image
from scipy.ndimage import label

from anypose.model.formats import read
from anypose.model.sample_files import SAMPLE_FILES

WITHIN, OVER, UNDER = "#86c48c", "#d72c28", "#3c82dc"
BLUE, ORANGE, GREEN = "#56b4e9", "#e69f00", "#009e73"


def test_a_revision_shows_where_material_was_added_and_removed(page):
    page.goto("/#/compare")
    expect(card(page, "Verdict")).to_contain_text(re.compile(r"different.*above\+3 mm.*below.2 mm"))
    expect(page.locator(".verdict")).to_be_in_viewport()
    regions = card(page, "Regions").get_by_role("button")
    expect(regions).to_have_text([re.compile(r"added.*\+3 mm"), re.compile("removed.*2 mm")])
    expect(page.locator(".pin")).to_have_text(["1", "2"])
    expect(page.locator(".legend")).to_contain_text("Material missing")
    whole = view(page)
    within, over, under = (len(rows_in(whole, each)) for each in (WITHIN, OVER, UNDER))
    assert within > 5 * (over + under)
    assert min(over, under) > 30

    use(regions.last)
    expect(page.locator(".pin")).to_have_text("2")
    assert len(rows_in(view(page), UNDER)) > 3 * under
    press(page, "Both")
    assert len(rows_in(view(page), UNDER)) < under

    name, data = saved(page, "Coloured PLY")
    assert (name, read(data).units) == ("bracket-revised on bracket.ply", "mm")
    enter(page, "Tolerance", "4 mm")
    expect(card(page, "Verdict")).to_contain_text("same")
    expect(card(page, "Regions")).to_be_hidden()
    page.route("**/v1/samples", lambda route: route.abort())
    page.reload()
    expect(page.get_by_label("Tolerance")).to_have_value("4 mm")


def test_ones_own_two_files_are_compared_and_never_with_a_sample(page, tmp_path):
    for name in ("bracket-scan", "bracket"):
        (tmp_path / SAMPLE_FILES[name].file).write_bytes(SAMPLE_FILES[name].data())
    page.route("**/v1/samples", lambda route: route.abort())
    page.goto("/#/compare")
    page.get_by_label("Reference").set_input_files(tmp_path / "bracket.stl")
    expect(page.locator(".caption")).to_have_text("Now choose the scan or revision.")
    drop(page, tmp_path / "bracket-scan.ply")
    expect(page.locator(".caption")).to_have_text("bracket-scan.plyon bracket.stl")
    expect(card(page, "Regions")).to_contain_text(re.compile(r"added.*\+1\.\d+ mm"))
    expect(card(page, "Regions")).to_contain_text(re.compile(r"removed.*0\.[789]\d* mm"))
    assert len(rows_in(view(page), UNDER)) > 5  # the dent, which lies beneath the mesh


def test_a_scans_objects_are_listed_and_a_collections_models_placed_in_it(page):
    page.goto("/#/scan")
    objects = card(page, "Objects").get_by_role("button")
    expect(objects).to_have_count(4)
    expect(page.locator(".pin")).to_have_count(4)
    first = len(rows_in(view(page), "#0072b2"))
    use(objects.nth(1))
    chosen = view(page)
    assert first > 300 > 30 > len(rows_in(chosen, "#0072b2"))
    assert len(rows_in(chosen, ORANGE)) > 100
    assert read(saved(page, "Download the coloured scan")[1]).faces is None

    press(page, "Make a collection of the samples, and locate them")
    expect(card(page, "Models")).to_contain_text(re.compile("chair.stl.*chair.stl"))
    expect(page.locator(".pin", has_text="table")).to_have_count(1)
    placed = view(page)
    assert min(len(rows_in(placed, colour)) for colour in (BLUE, ORANGE)) > 100
    instances = json.loads(saved(page, "Download the poses")[1])["instances"]
    assert len(instances) == page.locator(".pin").count()


def test_a_depth_image_asks_for_its_camera(page):
    depth, png = np.full((60, 80), 1000, np.uint16), io.BytesIO()
    depth[20:40, 30:50] = 850
    Image.fromarray(depth).save(png, "PNG")
    open_file(page, "scan", "frame.png", png.getvalue())
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_have_text(
        re.compile("focal lengths and centre, in pixels.$")
    )
    press(page, "Try again")
    for name, value in {"fx": "70", "fy": "70", "cx": "40", "cy": "30"}.items():
        page.get_by_label(name).fill(value)
    with page.expect_request(re.compile("detect.*intrinsics=70%2C70%2C40%2C30&depth_unit=0.001")):
        press(page, "Use this camera")
    expect(page.locator(".caption")).to_contain_text("PNG · 4,800 points")
    expect(card(page, "Objects")).to_contain_text("1 object")


def test_an_assemblys_components_are_listed_and_shown_in_place(page):
    page.goto("/#/assembly")
    expect(card(page, "Components")).to_contain_text("5 distinct, in 13 places")
    whole = view(page)
    assert rows_in(whole, ORANGE).mean() < rows_in(whole, BLUE).mean()  # brackets on the plate
    use(page.get_by_role("button", name=re.compile("bolt M8.*4")))
    bolts = view(page)
    assert len(rows_in(bolts, GREEN)) > len(rows_in(whole, GREEN)) > len(rows_in(bolts, ORANGE))
    assert b"bolt M8" in saved(page, "Download the list")[1]


def test_a_hit_shows_where_an_assembly_uses_the_part(page, service):
    service.put("/v1/collections/shop/shapes/rig.glb", content=SAMPLE_FILES["assembly"].data())
    page.goto("/#/collections/shop")
    follow(page, "search")
    bolt = file("bolt.stl", SAMPLE_FILES["bolt"].data())
    page.get_by_label("Search by a file").set_input_files(bolt)
    expect(page.locator(".hit")).to_contain_text(re.compile("uses bolt M8 in 4 places.*same"))
    expect(card(page, "Verdict")).to_contain_text("bolt M8")
    settle(page)
    hue, saturation, _ = np.asarray(view(page).convert("HSV"), int).transpose(2, 0, 1)
    spots = label((abs(hue - 29) < 8) & (saturation > 55))[0]
    assert (np.bincount(spots.ravel())[1:] > 20).sum() == 4
