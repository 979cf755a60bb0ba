"""The page, as a user works it."""

import io
import re

import numpy as np
import pytest
from clouds import cloud_of, npy_of, stl_of, turned
from PIL import Image, ImageColor
from serving import wait_for

from anypose.model.samples import binary_stl, sample_mesh
from anypose.model.shape import Shape

expect = pytest.importorskip("playwright.sync_api").expect

HOSTILE = "<img src=x onerror=alert(1)>.stl"
WITHIN, FAR_BEYOND = "#6ba3dc", "#d1500a"


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def changed(name, change):
    mesh = sample_mesh(name, fine=True)
    return binary_stl(Shape.mesh(change(mesh.points), mesh.faces, "stl"))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def drop(page, path):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})


def card(page, name):
    return page.get_by_role("region", name=name)


def settle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def answer(page, route, action):
    with page.expect_response(re.compile(route)) as caught:
        action()
    return caught.value.json()


def view(page):
    """The pixels of the 3D view, clear of what lies over its top and bottom."""
    settle(page)
    page.wait_for_timeout(50)
    canvas = page.locator("canvas").last
    wait_for(lambda: canvas.evaluate("(canvas) => canvas.width === canvas.clientWidth"))  # at rest
    image = Image.open(io.BytesIO(canvas.screenshot())).convert("RGB")
    return image.crop((210, 60, image.width - 20, image.height - 60))


def rows_in(image, colour):
    """The row of each pixel of about that hue, however it is lit."""
    hue, saturation, _ = np.asarray(image.convert("HSV"), int).transpose(2, 0, 1)
    wanted = ImageColor.getcolor(colour, "HSV")[0]
    return np.nonzero((abs(hue - wanted) < 8) & (saturation > 90))[0]


def analyse(page, name, data):
    page.goto("/")
    page.get_by_label("Open a file").set_input_files(file(name, data))
    expect(page.locator(".caption strong")).to_have_text(name)
    settle(page)


def test_it_opens_on_an_answered_sample_which_holds_in_a_random_pose(page):
    first = answer(page, "v1/classify", lambda: page.goto("/"))
    expect(card(page, "Class")).to_contain_text(f"chair{first['predictions'][0]['score']:.1%}")
    expect(page.get_by_label("Legend of parts")).to_contain_text(re.compile("seat.*leg.*back"))
    before = view(page)

    second = answer(page, "v1/classify", lambda: press(page, "Random pose"))
    assert second["shape"]["faces"] == first["shape"]["faces"]
    assert second["shape"]["size"] == pytest.approx(first["shape"]["size"], rel=1e-5)
    sides = [np.subtract(a["shape"]["bbox_max"], a["shape"]["bbox_min"]) for a in (first, second)]
    assert not np.allclose(*sides, rtol=1e-3)
    expect(card(page, "Poses")).to_contain_text("same class in 1 of 1")
    assert view(page) != before

    press(page, "lamp")
    expect(card(page, "Parts")).to_contain_text("Unfamiliar")
    expect(card(page, "Class")).to_contain_text("lamp")
    expect(card(page, "Class")).not_to_contain_text("Unfamiliar")


def test_parts_and_saliency_land_on_the_points_of_a_survey_with_gaps(page):
    points = cloud_of("chair", 6000)
    points = points[points[:, 2].argsort()] + [500_000, 5_400_000, 300]
    analyse(page, "scan.npy", npy_of(np.vstack([np.full((3000, 3), np.nan), points])))
    expect(page.locator(".caption")).to_contain_text("6,000 points · 3,000 dropped")
    parts = view(page)
    back, seat, leg = (rows_in(parts, colour) for colour in ("#009e73", "#0072b2", "#e69f00"))
    assert min(map(len, (back, seat, leg))) > 500
    assert back.mean() + 30 < seat.mean() < leg.mean() - 30

    assert answer(page, "explain=true", lambda: press(page, "Saliency"))["saliency"][0] == -1
    expect(page.locator(".legend")).to_contain_text("Speaks for the class")
    assert len(rows_in(view(page), "#e69f00")) < len(leg) / 5


def test_the_view_turns_and_zooms_by_keyboard_mouse_and_touch(page):
    analyse(page, "table.stl", stl_of("table"))
    canvas, touch = page.locator("canvas"), page.context.new_cdp_session(page)
    canvas.focus()
    home = view(page)

    def drag():
        canvas.hover()
        page.mouse.down()
        page.mouse.move(350, 380)
        page.mouse.up()

    def pinch():
        for kind, gap in (("touchStart", 20), ("touchMove", 60), ("touchEnd", 0)):
            fingers = [{"x": 300 + side * gap, "y": 400, "id": side + 1} for side in (-1, 1) if gap]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    for move in (lambda: canvas.press("ArrowLeft"), drag, lambda: page.mouse.wheel(0, 200), pinch):
        move()
        wait_for(lambda: view(page) != home)
        canvas.press("0")
    assert view(page) == home


def test_a_dense_cloud_is_thinned_while_it_turns(page):
    analyse(page, "dense.npy", npy_of(cloud_of("table", 40_000)))
    wait_for(lambda: page.evaluate("drawn.at(-1)?.count") == 40_000)
    page.evaluate("drawn.length = 0")
    page.locator("canvas").press("ArrowLeft")
    wait_for(lambda: page.evaluate("drawn.some((frame) => frame.count < 30_000)"))


def test_a_bad_file_gets_the_services_words_and_the_next_drop_works(page, service, tmp_path):
    analyse(page, "cut.stl", stl_of("chair")[:500])
    refused = service.post("/v1/preview", files={"file": ("cut.stl", stl_of("chair")[:500])})
    expect(page.get_by_role("alert")).to_have_text(refused.json()["detail"].replace("`", ""))
    expect(page.locator(".answers")).to_be_hidden()
    (tmp_path / HOSTILE).write_bytes(stl_of("table"))
    drop(page, tmp_path / HOSTILE)
    expect(card(page, "Class")).to_contain_text("table")
    expect(page.locator(".caption strong")).to_have_text(HOSTILE)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_collection_is_made_filled_searched_and_deleted(page, service, tmp_path):
    (folder := tmp_path / "home" / "hall").mkdir(parents=True)
    contents = {"chair.stl": stl_of("chair"), "table.stl": stl_of("table"), ".hidden.stl": b""}
    for name, data in (contents | {"cut.stl": b"solid\nfacet", "notes.md": b"# Hall"}).items():
        (folder / name).write_bytes(data)
    page.goto("/#/collections")
    press(page, "New collection")
    page.get_by_label("Name").fill("a/b?")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Name").fill("My home")
    press(page, "Create")

    page.get_by_label("Add a folder").set_input_files(folder.parent)
    page.get_by_label("Metadata for all").fill("wood = oak, rev = 2")
    press(page, "Add")
    expect(page.locator(".adding")).to_contain_text("2 added · 1 skipped · 1 failed")
    expect(page.locator(".failures")).to_contain_text("home/hall/cut.stl")
    expect(page.locator(".tile img")).to_have_count(2)
    press(page, "Close")

    # A second file of one name replaces nothing unasked.
    drop(page, folder.parent)
    press(page, "Add")
    expect(page.locator(".adding")).to_contain_text("0 added · 2 already there")
    press(page, "Close")
    record = service.get("/v1/collections/My home/shapes/home/hall/chair.stl").json()
    assert record["metadata"] == {"wood": "oak", "rev": 2}

    page.get_by_role("link", name="search").click()
    moved = changed("chair", lambda points: turned(points, 1) + 7)
    page.get_by_label("Search by a file").set_input_files(file("moved.stl", moved))
    expect(page.locator(".hit").first).to_contain_text(re.compile("chair.stl.*same"))
    expect(card(page, "Verdict")).to_contain_text("The same shape")
    same = view(page)
    assert len(rows_in(same, WITHIN)) > 2000
    assert not len(rows_in(same, FAR_BEYOND))
    press(page, "Both shapes")
    both = view(page)  # the one covers the other, so neither shows its own colour
    alone = len(rows_in(both, "#e69f00")) + len(rows_in(both, "#56b4e9"))
    assert alone < len(rows_in(both, "#a5a869")) / 10
    press(page, "Deviation")

    bent = changed("chair", lambda p: turned(p + (p[:, 2:] - 0.7).clip(0) ** 2 * [0, 0.5, 0], 2))
    page.get_by_label("Search by a file").set_input_files(file("bent.stl", bent))
    expect(card(page, "Verdict")).to_contain_text("different")
    expect(page.locator(".legend")).to_contain_text("Deviation beyond it")
    different = view(page)
    assert rows_in(different, FAR_BEYOND).mean() < rows_in(different, WITHIN).mean() - 50

    page.get_by_label("Metadata", exact=True).fill("rev > 2")
    press(page, "Filter")
    expect(page.get_by_text("Nothing found")).to_be_visible()

    press(page, "Delete collection")
    press(page, "Cancel")
    assert service.get("/v1/collections/My home").is_success
    press(page, "Delete collection")
    press(page, "Delete")
    expect(page).to_have_url(re.compile("#/collections$"))
    assert service.get("/v1/collections/My home").status_code == 404


def test_names_and_metadata_stay_text_in_every_view_of_a_narrow_screen(page, service):
    def shown_as_text(selector):
        expect(page.locator(selector).first).to_contain_text(HOSTILE)
        settle(page)
        assert page.locator('img[src="x"]').count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 360, "height": 700})
    service.put("/v1/collections/odd/shapes/50%25 %231%3F", content=stl_of("chair"))
    page.goto("/#/collections/odd")
    page.get_by_label("Add files").set_input_files(file(HOSTILE, stl_of("chair")))
    page.get_by_label("Metadata for all").fill(f'{{"{HOSTILE}": "{HOSTILE}"}}')
    press(page, "Add")
    shown_as_text(".tiles")
    press(page, "Close")
    page.locator(".tile", has_text="50% #1?").click()
    press(page, "Find similar")
    shown_as_text(".hit .note")
    expect(card(page, "Verdict")).to_contain_text("same")

    page.get_by_role("link", name="duplicates").click()
    press(page, "Find duplicates")
    shown_as_text(".groups")
    expect(page.get_by_text("1 group among 2 shapes")).to_be_visible()
    expect(card(page, "Verdict")).to_contain_text("same")

    page.get_by_role("link", name="shapes").click()
    page.locator(".tile", has_text=HOSTILE).click()
    shown_as_text("dialog .facts >> nth=1")
    press(page, "Delete")
    shown_as_text("dialog form")
    press(page, "Delete")
    expect(page.locator(".tile")).to_have_count(1)
    assert service.get("/v1/collections/odd").json()["count"] == 1


def test_a_large_collection_is_paged_and_filtered(page, crowd):
    crowd("many", 100)
    page.goto("/#/collections/many")
    for button, first, last in (("Next", 49, 96), ("Next", 97, 100), ("Previous", 49, 96)):
        settle(page)
        press(page, button)
        expect(page.locator(".pager")).to_contain_text(f"{first}\N{EN DASH}{last} of 100")
        expect(page.locator(".tile").first).to_contain_text(f"part {first - 1:05}")
    for text, count in (("n >= 10, n < 13", 3), ("n = 4 | 99", 2), ('{"n": 7}', 1)):
        page.get_by_label("Metadata").fill(text)
        press(page, "Filter")
        expect(page.locator(".tile")).to_have_count(count)
    page.get_by_label("Metadata").fill("steel")
    press(page, "Filter")
    expect(page.get_by_role("alert")).to_contain_text("is not understood")


def test_under_a_prefix_it_asks_for_the_key_and_reaches_nothing_else(page, service):
    root, asked = str(service.base_url).rstrip("/"), []

    def proxy(route):
        asked.append(route.request.url)
        route.continue_(url=route.request.url.replace("/tools/anypose/", "/"))

    page.goto("/livez")
    page.evaluate("sessionStorage.setItem('ask', 1)")
    page.route("**/*", proxy)
    page.goto("/tools/anypose/")
    for key in ("wrong", "r"):
        expect(page.locator("dialog")).to_contain_text("The key is missing or wrong")
        page.get_by_label("Key", exact=True).fill(key)
        with page.expect_response(re.compile("v1/samples")):
            page.keyboard.press("Enter")
    expect(card(page, "Class")).to_contain_text("chair")
    page.get_by_role("link", name="Collections").click()
    press(page, "New collection")
    page.get_by_label("Name").fill("denied")
    press(page, "Create")
    expect(page.get_by_role("alert")).to_contain_text("The read key cannot change anything")
    assert all(url.startswith(f"{root}/tools/anypose/") for url in asked)
