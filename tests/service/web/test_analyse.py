"""The view of one shape, and the 3D view itself."""

import re

import numpy as np
import pytest
from browsing import (
    HOSTILE,
    answer,
    card,
    drop,
    enter,
    expect,
    file,
    open_file,
    press,
    rows_in,
    settle,
    use,
    view,
)
from clouds import cloud_of, npy_of, stl_of, turned
from serving import wait_for

on_desktop = pytest.mark.parametrize("screen", ["desktop"])
on_phone = pytest.mark.parametrize("screen", ["phone"])
JSON = {"content-type": "application/json"}


def analyse(page, name, data):
    open_file(page, "", name, data)
    expect(page.locator(".caption strong")).to_have_text(name)
    settle(page)


def changing(page, route, change):
    """The service's own answer, changed, so that no test hangs on a model's scores."""

    def handle(request):
        response = request.fetch()
        request.fulfill(response=response, json=change(response.json()))

    page.route(re.compile(route), handle)


def test_it_opens_on_an_answered_sample_and_no_quick_pose_is_lost(page):
    first = answer(page, "v1/classify", lambda: page.goto("/"))
    expect(card(page, "Class")).to_contain_text(f"chair{first['predictions'][0]['score']:.1%}")
    expect(page.locator(".best")).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Legend of parts")).to_contain_text(re.compile("seat.*leg.*back"))
    before, held = view(page), []

    page.route(re.compile("v1/classify"), lambda route: held.append(route))  # a slow link
    for _ in range(3):
        press(page, "Random pose")
    wait_for(lambda: page.wait_for_timeout(10) or len(held) == 3)
    second = answer(page, "v1/classify", lambda: [route.continue_() for route in held[::-1]])
    expect(card(page, "Poses")).to_contain_text("same class in 3 of 3")
    assert second["shape"]["faces"] == first["shape"]["faces"]
    assert second["shape"]["size"] == pytest.approx(first["shape"]["size"], rel=1e-5)
    sides = [np.subtract(a["shape"]["bbox_max"], a["shape"]["bbox_min"]) for a in (first, second)]
    assert not np.allclose(*sides, rtol=1e-3)
    assert view(page) != before


def test_a_thinned_shape_keeps_its_answer_and_has_the_same_data_in_every_pose(page):
    asked = []
    page.route(
        re.compile(r"preview\?upright"), lambda r: r.continue_(url=r.request.url + "&limit=20")
    )
    page.on("response", lambda each: "v1/classify" in each.url and asked.append(each))
    analyse(page, "chair.stl", stl_of("chair"))
    expect(page.locator(".caption")).to_contain_text("drawn")
    headline = card(page, "Class").inner_text()
    press(page, "Random pose")
    press(page, "Random pose")
    expect(card(page, "Poses")).to_contain_text("same class in 2 of 2")
    expect(card(page, "Poses").locator("strong")).to_have_text(["chair"] * 3)
    assert card(page, "Class").inner_text() == headline
    whole, *posed = (each.json()["shape"] for each in asked)
    assert (whole["kind"], [each["points"] for each in posed]) == ("mesh", [20_000] * 3)
    assert np.ptp([each["size"] for each in posed]) < 1e-5


def test_an_unfamiliar_shape_is_not_named_and_a_category_can_be_typed(page):
    def unfamiliar(route):
        body = {"points": cloud_of("chair", 500).tolist()}
        response = route.fetch(post_data=body, headers={"authorization": "Bearer w"} | JSON)
        route.fulfill(json=response.json() | {"unfamiliar": True})

    page.route(re.compile("v1/(classify|segment)$|v1/classify\\?"), unfamiliar)
    analyse(page, "odd.npy", npy_of(cloud_of("chair", 500)))
    expect(page.locator(".best")).to_have_text("Not known")
    expect(card(page, "Poses")).to_contain_text("not known")
    expect(card(page, "Parts")).to_contain_text("Not known")
    known = card(page, "Class").get_by_text(re.compile("airplane, bathtub"))
    expect(known).to_be_hidden()
    use(page.get_by_text("known classes"))
    expect(known).to_be_visible()

    page.get_by_label("Category").focus()
    for letter in "table":
        page.keyboard.press(letter)
        settle(page)
    expect(card(page, "Parts")).to_contain_text("Parts: table")


def test_own_labels_are_offered_where_a_bundle_knows_words(page):
    words = {"name": "words", "tasks": ["classify", "embed", "words"], "labels": []}
    changing(page, "v1/models", lambda body: {"models": [*body["models"], words]})
    predictions = [{"label": HOSTILE, "score": 0.75}, {"label": "a stool", "score": 0.25}]
    body = {"predictions": predictions, "unfamiliar": True}
    page.route(re.compile("model=words"), lambda route: route.fulfill(json=body))
    analyse(page, "table.stl", stl_of("table"))
    with page.expect_request(re.compile(r"label=a\+stool&label=%3Cimg")):
        enter(page, "Labels", f"a stool, {HOSTILE},")
    expect(card(page, "Your own labels")).to_contain_text(f"none of these.{HOSTILE}75.0%")


@on_desktop
def test_a_turned_survey_with_gaps_stands_upright_in_its_parts_and_saliency(page):
    points = turned(cloud_of("chair", 6000), 3) + np.array([500_000, 5_400_000, 300])
    analyse(page, "scan.npy", npy_of(np.vstack([np.full((3000, 3), np.nan), points])))
    expect(page.locator(".caption")).to_contain_text("6,000 points · 3,000 dropped")
    expect(card(page, "Your own labels")).to_be_hidden()
    parts = view(page)
    back, seat, leg = (rows_in(parts, colour) for colour in ("#009e73", "#0072b2", "#e69f00"))
    assert min(map(len, (back, seat, leg))) > 500
    assert back.mean() + 30 < seat.mean() < leg.mean() - 30

    assert answer(page, "explain=true", lambda: press(page, "Saliency"))["saliency"][0] == -1
    expect(page.locator(".legend")).to_contain_text("Speaks for the class")
    assert len(rows_in(view(page), "#e69f00")) < len(leg) / 5


@on_desktop
def test_the_view_turns_and_zooms_and_thins_a_dense_cloud(page):
    analyse(page, "table.stl", stl_of("table"))
    canvas = page.locator("canvas")
    canvas.focus()
    home = view(page)

    def drag():
        canvas.hover()
        page.mouse.down()
        page.mouse.move(350, 380)
        page.mouse.up()

    for move in (lambda: canvas.press("ArrowLeft"), drag, lambda: page.mouse.wheel(0, 200)):
        move()
        wait_for(lambda: view(page) != home)
        canvas.press("0")
    assert view(page) == home

    page.goto("about:blank")  # a quick machine has by now earned more points for each frame
    analyse(page, "a.npy", npy_of(cloud_of("table", 32_000)))
    wait_for(lambda: page.evaluate("drawn.at(-1)?.count") == 32_000)
    page.evaluate("drawn.length = 0")
    canvas.press("ArrowLeft")
    wait_for(lambda: page.evaluate("drawn.some((frame) => frame.count < 30_000)"))


@on_phone
def test_a_finger_scrolls_past_the_view_and_its_buttons_are_in_reach_on_its_side(page):
    analyse(page, "table.stl", stl_of("table"))
    home, touch = view(page), page.context.new_cdp_session(page)

    def gesture(*steps):
        for step, places in enumerate([*steps, []]):
            kind = "touchEnd" if not places else "touchMove" if step else "touchStart"
            fingers = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(places)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})

    for turn in (lambda by: [(150 + by, 300)], lambda by: [(170 - by, 300), (210 + by, 300)]):
        gesture(*map(turn, (0, 30, 60)))
        wait_for(lambda: view(page) != home)
        page.locator("canvas").press("0")
    assert page.evaluate("scrollY") == 0
    gesture(*([(200, y)] for y in (380, 340, 300, 260)))
    wait_for(lambda: page.evaluate("scrollY") > 50)
    assert view(page) == home

    page.set_viewport_size({"width": 844, "height": 340})
    page.evaluate("scrollTo(0, 0)")
    for name in ("Random pose", "Saliency", "Reset view"):
        expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
    expect(page.locator(".best")).to_be_in_viewport(ratio=1)


def test_errors_are_in_the_users_words_keep_the_view_and_can_be_retried(page, tmp_path):
    analyse(page, "table.stl", stl_of("table"))
    page.get_by_label("Open a file").set_input_files(file("notes.qq", b"\0\1\2\3" * 9))
    expect(page.get_by_role("alert")).to_contain_text(re.compile("can be opened: .*STL"))
    press(page, "Dismiss")
    expect(card(page, "Class")).to_contain_text("table")
    assert len(rows_in(view(page), "#0072b2")) > 500

    for name in (HOSTILE, "other.stl"):
        (tmp_path / name).write_bytes(stl_of("chair"))
    page.route(re.compile("v1/classify"), lambda route: route.abort(), times=1)
    drop(page, tmp_path / HOSTILE, tmp_path / "other.stl")
    expect(page.locator("#tray")).to_contain_text(f"Of 2 files, only {HOSTILE} was used.")
    press(page, "Close")
    expect(card(page, "Class")).to_contain_text("The service did not answer")
    use(card(page, "Class").get_by_role("button", name="Try again"))
    expect(page.locator(".best")).to_contain_text("chair")
    expect(page.locator(".caption strong")).to_have_text(HOSTILE)
