"""Each view in Firefox, driven by WebDriver BiDi, since Playwright needs a build of its own."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest
from serving import wait_for

_SHOWS = {
    "": "seat",
    "compare": "removed",
    "scan": "4 objects",
    "assembly": "bolt M8",
    "collections": "No collections yet",
}
_TEXT = "document.querySelector('[aria-busy]') ? '' : document.querySelector('main').textContent"


@contextmanager
def firefox(folder):
    """Gives a function that sends a command, and the list of what the browser has logged."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    from websockets.sync.client import connect

    log, numbers, events = folder / "log", count(1), []
    command = [program, "--headless", "--profile", folder, "--remote-debugging-port", "0"]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            wait_for(lambda: "ws://" in log.read_text(), seconds=120)
            url = re.search(r"ws://\S+", log.read_text())[0]
            with connect(f"{url}/session", proxy=None, max_size=None, open_timeout=60) as socket:

                def send(method, **params):
                    socket.send(
                        json.dumps({"id": next(numbers), "method": method, "params": params})
                    )
                    while (reply := json.loads(socket.recv(120)))["type"] == "event":
                        events.append(reply["params"])
                    assert reply["type"] == "success", reply
                    return reply["result"]

                send("session.new", capabilities={})
                send("session.subscribe", events=["log.entryAdded"])
                yield send, events
        finally:
            process.terminate()


def test_each_view_answers_its_sample(service, tmp_path):
    with firefox(tmp_path) as (send, events):
        context = send("browsingContext.getTree")["contexts"][0]["context"]

        def run(code):
            found = send(
                "script.evaluate", expression=code, target={"context": context}, awaitPromise=True
            )
            return found["result"].get("value")

        key = "() => location.port && sessionStorage.setItem('anypose key /', 'w')"
        send("script.addPreloadScript", functionDeclaration=key, contexts=[context])
        send(
            "browsingContext.navigate", context=context, url=str(service.base_url), wait="complete"
        )
        for view, text in _SHOWS.items():
            run(f"location.hash = '#/{view}'")
            wait_for(lambda text=text: text in run(_TEXT), seconds=90)
            assert not run("document.querySelector('[role=alert]')?.textContent")
    assert not [event["text"] for event in events if event["level"] == "error"]
