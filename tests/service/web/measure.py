"""The timings in docs/page.md: `pytest -s tests/service/web/measure.py`."""

from time import perf_counter

import numpy as np
from clouds import cloud_of, npy_of
from playwright.sync_api import expect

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


def test_a_million_points(page, tmp_path):
    def answered():
        page.get_by_label("Legend of parts").wait_for()
        page.locator("[aria-busy]").first.wait_for(state="detached")

    (path := tmp_path / "large.npy").write_bytes(npy_of(cloud_of("airplane", 1_000_000)))
    page.set_viewport_size(SCREEN)
    print(f"\nFirst sample answered: {timed(lambda: page.goto('/'), answered):.1f} s")
    seconds = timed(lambda: page.get_by_label("Open a file").set_input_files(path), answered)
    expect(page.locator(".caption")).to_contain_text("1,000,000 points")
    page.wait_for_timeout(2000)
    frames = page.locator("canvas").evaluate(TURN)
    gap, count = (np.median(np.diff([f["at"] for f in frames])), [f["count"] for f in frames])
    print(f"A million points answered: {seconds:.1f} s")
    print(f"While turning, medians: {gap:.0f} ms and {np.median(count):.0f} points a frame")


def test_ten_thousand_shapes(page, crowd):
    def showing(first):
        page.locator(".tile", has_text=f"part {first:05}").wait_for()
        page.evaluate(PICTURED)

    crowd("many", 10_000)
    page.set_viewport_size(SCREEN)
    opened = timed(lambda: page.goto("/#/collections/many"), lambda: showing(0))
    forth = page.get_by_role("button", name="Next")
    turns = [timed(forth.click, lambda n=n: showing(48 * n)) for n in range(1, 11)]
    page.get_by_label("Metadata").fill("n >= 9000")
    filtered = timed(lambda: page.keyboard.press("Enter"), lambda: showing(9000))
    print(
        f"\nOpened: {opened:.2f} s; next page: {np.median(turns):.2f} s; filter: {filtered:.2f} s"
    )
