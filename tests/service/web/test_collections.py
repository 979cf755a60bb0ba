"""The views of collections."""

import json
import re

import pytest
from browsing import (
    HOSTILE,
    card,
    drop,
    enter,
    expect,
    file,
    follow,
    press,
    rows_in,
    saved,
    settle,
    use,
    view,
)
from clouds import stl_of, turned
from serving import wait_for

from anypose.model.samples import binary_stl, sample_mesh
from anypose.model.shape import Shape

URL = "/v1/collections/home"
CHAIR, TABLE = stl_of("chair"), stl_of("table")


def add(page, *files, metadata=""):
    page.get_by_label("Add files").set_input_files([file(*each) for each in files])
    page.get_by_label("Metadata for all").fill(metadata)
    press(page, "Add")


def stored(service):
    shapes = service.get(f"{URL}/shapes").json()["shapes"]
    return {each["id"]: (each["shape"]["faces"], each["metadata"]) for each in shapes}


@pytest.mark.parametrize(
    ("service", "screen"),
    [("on_sqlite", "phone"), ("on_postgres", "desktop")],
    indirect=["service"],
)
def test_a_collection_is_made_filled_searched_and_deleted(page, service, tmp_path):
    (folder := tmp_path / "home" / "hall").mkdir(parents=True)
    contents = {"chair.stl": CHAIR, "table.stl": TABLE, ".hidden.stl": b""}
    for name, data in (contents | {"cut.stl": b"solid\nfacet", "notes.md": b"# Hall"}).items():
        (folder / name).write_bytes(data)
    page.goto("/#/collections")
    settle(page)
    press(page, "New collection")
    enter(page, "Name", "a/b?")
    expect(page.get_by_role("alert")).to_contain_text("no “/”")
    enter(page, "Name", "My home")

    page.get_by_label("Add a folder").set_input_files(folder.parent)
    page.get_by_label("Metadata for all").fill("wood = oak and rev = 2")
    press(page, "Add")
    expect(page.locator(".adding")).to_contain_text("2 added · 1 skipped · 1 failed")
    expect(page.locator(".failures")).to_contain_text("home/hall/cut.stl")
    expect(page.locator(".tile img")).to_have_count(2)
    press(page, "Close")
    drop(page, folder.parent)
    press(page, "Add")
    expect(page.locator(".adding")).to_contain_text("0 added · 2 already there")
    press(page, "Close")
    url = "/v1/collections/My home"
    record = service.get(f"{url}/shapes/home/hall/chair.stl").json()
    assert record["metadata"] == {"wood": "oak", "rev": 2}

    follow(page, "search")
    mesh = sample_mesh("chair")
    moved = binary_stl(Shape.mesh(turned(mesh.points, 1) + 7, mesh.faces, "stl"))
    page.get_by_label("Search by a file").set_input_files(file("moved.stl", moved))
    expect(page.locator(".hit").first).to_contain_text(re.compile("chair.stl.*same"))
    expect(card(page, "Verdict")).to_contain_text("The same shape")
    assert len(rows_in(view(page), "#86c48c")) > 1500
    expect(page.get_by_label("Words")).to_be_hidden()
    enter(page, "Metadata", "wood != oak")
    expect(page.get_by_text("whose wood is not “oak”")).to_be_visible()

    service.put(f"{url}/shapes/late", content=TABLE)
    press(page, "Delete collection")
    expect(page.locator("dialog")).to_contain_text("My home and its 3 shapes")
    press(page, "Cancel")
    assert service.get(url).is_success
    press(page, "Delete collection")
    press(page, "Delete")
    expect(page).to_have_url(re.compile("#/collections$"))
    assert service.get(url).status_code == 404


def test_another_file_of_a_stored_name_is_kept_beside_it_or_replaces_it(page, service, screen):
    if screen == "phone":  # as on a page that is not served securely
        page.add_init_script("Object.defineProperty(crypto, 'subtle', {value: undefined})")
    for id in ("a.stl", "b.stl", "c.stl"):
        service.put(f"{URL}/shapes/{id}", content=CHAIR)
    mesh = sample_mesh("chair")
    larger = binary_stl(Shape.mesh(2 * mesh.points, mesh.faces, "stl"))  # of as many bytes
    chair, table = len(mesh.faces), len(sample_mesh("table").faces)
    page.goto("/#/collections/home")
    add(page, ("a.stl", larger), ("b.stl", TABLE), ("c.stl", CHAIR), metadata="rev = 1.10")
    expect(page.locator(".adding")).to_contain_text("0 added · 1 already there · 2 differ")
    assert set(map(str, stored(service).values())) == {str((chair, {}))}

    def choose(name, how):
        use(page.locator(".conflicts li", has_text=name).get_by_role("button", name=how))

    choose("a.stl", "Keep both")
    expect(page.locator(".adding")).to_contain_text("1 added")
    service.patch(f"{URL}/shapes/b.stl", json={"metadata": {"by": "another"}})
    choose("b.stl", "Replace")  # of a shape that has changed since, so it asks again
    expect(page.locator(".conflicts li")).to_have_count(1)
    assert stored(service)["b.stl"] == (chair, {"by": "another"})
    choose("b.stl", "Replace")
    expect(page.locator(".adding")).to_contain_text("1 added · 1 replaced · 1 already there")
    assert stored(service) == {
        "a (2).stl": (chair, {"rev": "1.10"}),
        "a.stl": (chair, {}),
        "b.stl": (table, {"rev": "1.10"}),
        "c.stl": (chair, {}),
    }


def test_metadata_is_edited_and_what_is_left_alone_stays_exact(page, service):
    metadata = {"serial": 12345678901234567891, "code": "7", "tags": ["a", 1], "rev": 1, "old": ""}
    service.put(f"{URL}/shapes/a", params={"metadata": json.dumps(metadata)}, content=TABLE)
    page.goto("/#/collections/home")
    use(page.locator(".tile"))
    expect(page.locator("dialog")).to_contain_text("12345678901234567891")
    press(page, "Edit metadata")
    page.get_by_label("Value of rev").fill("1.10")
    expect(page.get_by_text("“1.10” is kept as text")).to_be_visible()
    use(page.locator(".nowrap", has=page.get_by_label("Value of old")).get_by_role("button"))
    press(page, "Add a field")
    for key in [*"mass", "Tab", *"2.5", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".stored")).to_contain_text("mass2.5")
    del metadata["old"]
    assert stored(service)["a"][1] == metadata | {"rev": "1.10", "mass": 2.5}


def test_an_add_waits_for_a_lost_service_and_ends_with_its_collection(page, service, screen):
    service.put(URL)
    page.goto("/#/collections/home")
    settle(page)
    files, held = [(f"{number}.stl", TABLE) for number in range(9)], []
    page.route(re.compile(r"shapes/\d"), lambda route: held.append(route))

    def sending(count):
        wait_for(lambda: page.wait_for_timeout(10) or len(held) == count)

    add(page, *files)
    sending(3)
    page.route(f"**{URL}", lambda route: route.abort())
    for route in held:
        route.abort()
    expect(page.locator(".adding")).to_contain_text("0 of 9 files, stopped")
    expect(page.locator(".adding")).to_contain_text("The service did not answer")
    page.unroute(f"**{URL}")
    press(page, "Continue")
    sending(6)
    held[3].continue_()
    sending(7)

    if screen == "desktop":
        press(page, "Delete collection")
        expect(page.locator("dialog")).to_contain_text("its 1 shape ")
        press(page, "Delete")
        expect(page.locator(".adding")).to_contain_text("The collection was deleted.")
        for route in held[4:]:  # one that is left unanswered outlives the test
            route.abort()
    else:  # by someone else, who makes another of that name
        service.delete(URL)
        service.put(URL)
        for route in held[4:]:
            route.continue_()
    expect(page.locator(".adding")).to_contain_text("The collection was deleted.")
    assert len(held) == 7
    assert not service.get(URL).json().get("count")


def test_hits_and_duplicates_are_opened_and_deleted_and_names_stay_text(page, service):
    ids = ["50% #1?", "a long name of a bracket for the left side, revision 12.stl", HOSTILE]
    for id in ids:
        parts = {"files": {"file": (id, TABLE)}, "data": {"metadata": json.dumps({id: HOSTILE})}}
        service.post(f"{URL}/shapes", **parts).raise_for_status()

    def delete(id):
        press(page, f"Open {id}")
        assert saved(page, "Download")[1] == TABLE
        press(page, "Delete")
        expect(page.locator("dialog form")).to_contain_text(id)
        press(page, "Delete")
        expect(page.locator("dialog")).to_have_count(0)
        expect(page.locator(".hit .id", has_text=id)).to_have_count(0)

    page.goto("/#/collections/home")
    name = page.locator(".tile strong", has_text="revision 12")
    assert name.evaluate("(it) => it.scrollWidth <= it.clientWidth && it.clientHeight > 30")
    use(page.locator(".tile", has_text=ids[0]))
    press(page, "Find similar")
    expect(page.locator(".hit")).to_have_count(2)
    follow(page, "duplicates")
    enter(page, "Tolerance", "0.002")
    expect(page.get_by_text("1 group among 3 shapes")).to_be_visible()
    expect(card(page, "Verdict")).to_contain_text("same")
    delete(ids[1])
    follow(page, "search")
    expect(page.locator(".hit")).to_have_text([re.compile(re.escape(HOSTILE))])
    delete(HOSTILE)
    assert not page.locator('img[src="x"]').count()

    follow(page, "duplicates")
    expect(page.get_by_text("No duplicates left")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Tolerance")).to_have_value("0.002")


def test_a_collection_is_paged_and_filtered_and_a_reload_keeps_both(page, crowd):
    crowd("home", 100)
    page.route(re.compile("/thumbnails/"), lambda route: route.abort())
    page.goto("/#/collections/home")
    enter(page, "Metadata", "n >= .5")
    expect(page.locator(".pager")).to_contain_text("of 99")
    for button, first, last in (("Next", 49, 96), ("Next", 97, 99), ("Previous", 49, 96)):
        settle(page)
        press(page, button)
        expect(page.locator(".pager")).to_contain_text(f"{first}\N{EN DASH}{last} of 99")
    page.reload()
    expect(page.locator(".tile").first).to_contain_text("Part 00049")
    expect(page.get_by_label("Metadata")).to_have_value("n >= .5")

    passing = {
        "n >= 10, n < 13": 3,
        "n < .5": 1,
        "n = 4 | 99": 2,
        "odd != yes AND n <= 1e1": 6,
        '{"n": 7}': 1,
        'odd = "yes"; n ≥ 90': 5,
    }
    for text, count in passing.items():
        enter(page, "Metadata", text)
        expect(page.locator(".tile")).to_have_count(count)
    for text in ("steel", "n < 5 kg", "n < 1,5", "1 < n < 5", "n = 1 or n = 2", "n => 2", "n ~= 2"):
        enter(page, "Metadata", text)
        expect(page.get_by_role("alert")).to_contain_text("is not understood")
        expect(page.locator(".tile")).to_have_count(5)
    page.get_by_label("Metadata").fill("")
    enter(page, "Name contains", "PART 0004")
    expect(page.locator(".tile")).to_have_count(10)


def test_words_search_a_collection_whose_model_knows_them(page, service):
    record = service.put(f"{URL}/shapes/desk", content=TABLE).json()
    models = service.get("/v1/models").json()
    for model in models["models"]:
        model["tasks"].append("words")
    page.route("**/v1/models", lambda route: route.fulfill(json=models))
    hits = {"results": [record | {"score": 0.1}]}
    page.route(re.compile(r"v1/.*/search\?.*text=a\+desk"), lambda route: route.fulfill(json=hits))
    page.goto("/#/collections/home/search")
    enter(page, "Words", "a desk")
    expect(page.locator(".list")).to_contain_text("Nearest to “a desk”desk")
    expect(page).to_have_url(re.compile(r"search\?text=a\+desk$"))
    assert len(rows_in(view(page), "#8fb0d8")) > 1000


def test_under_a_prefix_it_asks_for_the_key_and_reaches_nothing_else(page, service):
    root, asked = str(service.base_url).rstrip("/"), []

    def proxy(route):
        asked.append(route.request.url)
        route.continue_(url=route.request.url.replace("/tools/anypose/", "/"))

    page.route("**/*", proxy)
    page.goto("/tools/anypose/#/assembly")
    expect(page.locator("dialog")).not_to_contain_text("Bearer")
    enter(page, "Key", "wrong")
    expect(page.get_by_role("alert")).to_have_text("That key is wrong.")
    enter(page, "Key", "r")
    expect(card(page, "Components")).to_contain_text("bracket")
    saved(page, "Download the list")
    follow(page, "Collections")
    page.get_by_text("No collections yet").wait_for()
    press(page, "New collection")
    enter(page, "Name", "denied")
    expect(page.get_by_role("alert")).to_contain_text("cannot change anything. Choose Key")
    assert all(url.startswith(f"{root}/tools/anypose/") for url in asked)
