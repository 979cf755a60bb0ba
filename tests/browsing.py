"""Working the web page in a browser, and seeing what it draws."""

import base64
import io
import re

import numpy as np
import pytest
from PIL import Image, ImageColor

expect = pytest.importorskip("playwright.sync_api").expect

DESKTOP, PHONE = {"width": 900, "height": 640}, {"width": 390, "height": 664}
HOSTILE = "<img src=x onerror=alert(1)>.stl"
_PIXELS = """async (canvas) => {
    do await new Promise(requestAnimationFrame);
    while (canvas.width !== canvas.clientWidth);
    return canvas.toDataURL();
}"""


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def use(control):
    """By touch on a phone, and by the keyboard alone on a desktop."""
    if control.page.viewport_size != DESKTOP:
        return control.tap()
    expect(control).to_be_enabled()
    control.focus()
    assert control.evaluate("(it) => it === document.activeElement && it.tabIndex >= 0")
    return control.page.keyboard.press("Enter")


def press(page, name):
    use(page.get_by_role("button", name=name, exact=True).last)


def follow(page, name):
    settle(page)  # a tap can miss while the page is still changing its length
    use(page.get_by_role("link", name=name, exact=True))


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def drop(page, *paths):
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [*map(str, paths)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def settle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def answer(page, route, action):
    with page.expect_response(re.compile(route)) as caught:
        action()
    return caught.value.json()


def saved(page, name):
    with page.expect_download() as caught:
        press(page, name)
    return caught.value.suggested_filename, caught.value.path().read_bytes()


def open_file(page, view, name, data):
    """Without the view's first sample, which would only cost time."""
    page.route("**/v1/samples", lambda route: route.abort(), times=1)
    page.goto(f"/#/{view}")
    page.get_by_label("Open a file").set_input_files(file(name, data))


def view(page):
    """The pixels of the 3D view, at rest."""
    settle(page)
    url = page.locator("canvas").last.evaluate(_PIXELS)
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def rows_in(image, colour):
    """The row of each pixel of about that hue, however it is lit."""
    hue, saturation, _ = np.asarray(image.convert("HSV"), int).transpose(2, 0, 1)
    wanted = ImageColor.getcolor(colour, "HSV")[0]
    return np.nonzero((abs(hue - wanted) < 8) & (saturation > 55))[0]
