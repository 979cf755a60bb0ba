"""The real service, with keys, and a real Chromium: CHROMIUM, or the one on the path."""

import gzip
import json
import os
import shutil

import pytest
from clouds import stl_of
from serving import running_service

# Counts what each frame draws. It is the test's, so the page needs no hooks.
_WATCH = """
sessionStorage.getItem("ask") || sessionStorage.setItem("anypose key " + location.pathname, "w");
window.drawn = [];
const draw = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (mode, first, count) {
  if (mode === this.POINTS) drawn.push({ count, at: performance.now() });
  draw.call(this, mode, first, count);
};
"""


@pytest.fixture(scope="module")
def browser():
    named = os.environ.get("CHROMIUM")
    if not (program := shutil.which(named or "chromium")):
        (pytest.fail if named else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        options = ["--enable-unsafe-swiftshader", "--disable-quic"]  # WebGL with no GPU
        with playwright.chromium.launch(executable_path=program, args=options) as launched:
            yield launched


@pytest.fixture(scope="module")
def service(browser, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANYPOSE_API_KEY", "w")
        patch.setenv("ANYPOSE_READ_KEY", "r")
        log = tmp_path_factory.mktemp("page") / "log"
        with running_service(log, "--device", "cpu") as (_, client):
            client.headers["authorization"] = "Bearer w"
            yield client


@pytest.fixture
def page(browser, service):
    """It fails its test on a script error, an alert, or a breach of the policy or of WebGL."""
    faults, url = [], str(service.base_url)
    size = {"width": 900, "height": 640}
    options = {"viewport": size, "reduced_motion": "reduce", "has_touch": True}
    with browser.new_context(base_url=url, **options) as context:
        context.add_init_script(_WATCH)
        page = context.new_page()

        def heard(message):
            if any(word in message.text for word in ("Security Policy", "Trusted", "INVALID_")):
                faults.append(message.text)

        page.on("console", heard)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert not faults


@pytest.fixture
def crowd(service):
    """Makes a collection of copies of one shape, by repeating its line of an export."""

    def make(name, count):
        service.put("/v1/collections/seed/shapes/one", content=stl_of("chair"))
        export = service.get("/v1/collections/seed/export").content
        service.delete("/v1/collections/seed")
        head, shape = map(json.loads, gzip.decompress(export).splitlines())
        copies = (shape | {"id": f"part {i:05}", "metadata": {"n": i}} for i in range(count))
        text = "\n".join(map(json.dumps, [head | {"count": count}, *copies]))
        archive = gzip.compress(text.encode(), 0)
        url = f"/v1/collections/{name}/import"
        service.post(url, content=archive, timeout=600).raise_for_status()

    return make
