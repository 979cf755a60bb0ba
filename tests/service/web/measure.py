"""The timings in docs/page.md: `pytest -s tests/service/web/measure.py`."""

from functools import partial
from time import perf_counter

import numpy as np
import pytest
from clouds import cloud_of, npy_of
from playwright.sync_api import expect

pytestmark = pytest.mark.parametrize("screen", ["desktop"])
SCREEN = {"width": 1360, "height": 860}
# One key press a frame, for four seconds.
TURN = """async (canvas) => {
    drawn.length = 0;
    for (const end = performance.now() + 4000; performance.now() < end; ) {
        canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowLeft" }));
        await new Promise(requestAnimationFrame);
    }
    return drawn;
}"""
PICTURED = """async () => {
    const waiting = (frame) =>
        frame.getBoundingClientRect().top < innerHeight && !frame.firstChild?.complete;
    while ([...document.querySelectorAll(".thumbnail")].some(waiting)) {
        await new Promise(requestAnimationFrame);
    }
}"""


def timed(action, done):
    start = perf_counter()
    action()
    done()
    return perf_counter() - start


def turning(page):
    page.wait_for_timeout(2000)
    frames = page.locator("canvas").evaluate(TURN)
    gap = np.median(np.diff([frame["at"] for frame in frames]))
    return f"{gap:.0f} ms and {np.median([frame['count'] for frame in frames]):.0f} points a frame"


@pytest.mark.parametrize("count", [300, 10_000])
def test_browsing(page, crowd, count):
    def showing(first):
        page.locator(".tile", has_text=f"Part {first:05}").wait_for()
        page.evaluate(PICTURED)

    crowd(f"of {count}", count)
    page.set_viewport_size(SCREEN)
    opened = timed(partial(page.goto, f"/#/collections/of {count}"), partial(showing, 0))
    forth = page.get_by_role("button", name="Next")
    turn = np.median([timed(forth.click, partial(showing, 48 * n)) for n in range(1, 6)])
    page.get_by_label("Metadata").fill("n >= 100")
    filtered = timed(partial(page.keyboard.press, "Enter"), partial(showing, 100))
    print(f"\n{count:,} shapes: open {opened:.2f} s, next {turn:.2f} s, filter {filtered:.2f} s")


# Last, since a page that is opened just after it is slow to draw.
def test_turning(page, tmp_path):
    def answered():
        page.get_by_label("Legend of parts").wait_for()
        page.locator("[aria-busy]").first.wait_for(state="detached")

    page.set_viewport_size(SCREEN)
    print(f"\nFirst sample answered: {timed(lambda: page.goto('/'), answered):.1f} s")
    for count in (5_000, 1_000_000):
        (path := tmp_path / f"{count}.npy").write_bytes(npy_of(cloud_of("airplane", count)))
        seconds = timed(partial(page.get_by_label("Open a file").set_input_files, path), answered)
        expect(page.locator(".caption")).to_contain_text(f"{count:,} points")
        print(f"{count:,} points: answered in {seconds:.1f} s; turning, {turning(page)}")
