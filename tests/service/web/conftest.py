"""The real service, with keys, and a real Chromium: CHROMIUM, or the one on the path."""

import gzip
import json
import os
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from clouds import stl_of
from serving import running_service

# Gives the key, keeps what is drawn readable, and counts it. So the page needs no hooks.
_WATCH = """
location.pathname === "/" && sessionStorage.setItem("anypose key /", "w");
const getContext = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind) {
  return getContext.call(this, kind, { preserveDrawingBuffer: true, antialias: false });
};
window.drawn = [];
const draw = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (mode, first, count) {
  if (mode === this.POINTS) drawn.push({ count, at: performance.now() });
  draw.call(this, mode, first, count);
};
"""


@pytest.fixture(scope="module")  # Playwright's event loop must be gone before other tests run
def browser():
    named = os.environ.get("CHROMIUM")
    if not (program := shutil.which(named or "chromium")):
        (pytest.fail if named else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        # WebGL with no GPU, and the rest of the page without its slow stand-in.
        options = ["--enable-unsafe-swiftshader", "--disable-gpu-compositing", "--disable-quic"]
        with playwright.chromium.launch(executable_path=program, args=options) as launched:
            yield launched


@contextmanager
def _serving(folder, *options):
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ANYPOSE_API_KEY", "w")
            patch.setenv("ANYPOSE_READ_KEY", "r")
            running = running_service(folder / "log", "--device", "cpu", *options)
            _, client = stack.enter_context(running)
        client.headers["authorization"] = "Bearer w"
        yield client


@pytest.fixture(scope="session")
def on_sqlite(tmp_path_factory):
    with _serving(tmp_path_factory.mktemp("page")) as client:
        yield client


@pytest.fixture
def on_postgres(postgres, tmp_path):
    with _serving(tmp_path, "--database-url", postgres.new_database()) as client:
        yield client


@pytest.fixture
def service(request):
    """It is left with no collections."""
    client = request.getfixturevalue(getattr(request, "param", "on_sqlite"))
    yield client
    for each in client.get("/v1/collections").json()["collections"]:
        client.delete(f"/v1/collections/{each['name']}")


@pytest.fixture(params=["desktop", "phone"])
def screen(request):
    return request.param


@pytest.fixture
def page(browser, service, screen):
    """It fails its test on a script error, an alert, or a breach of the policy or of WebGL."""
    from browsing import DESKTOP, PHONE

    faults, url = [], str(service.base_url)
    size = PHONE if screen == "phone" else DESKTOP
    options = {"viewport": size, "reduced_motion": "reduce", "has_touch": True}
    with browser.new_context(base_url=url, **options) as context:
        context.add_init_script(_WATCH)
        context.set_default_timeout(60_000)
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
        head, shape = map(json.loads, gzip.decompress(export).splitlines()[:2])
        copies = (
            shape
            | {"id": f"Hall/Part {i:05}", "metadata": {"n": i, "odd": "yes" if i % 2 else "no"}}
            for i in range(count)
        )
        text = "\n".join(map(json.dumps, [head | {"count": count}, *copies]))
        archive = gzip.compress(text.encode(), 0)
        url = f"/v1/collections/{name}/import"
        service.post(url, content=archive, timeout=600).raise_for_status()

    return make
