"""The service under test: in process, or as the real command on a loopback port."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

import httpx2
from fastapi.testclient import TestClient
from pydantic import TypeAdapter

from anypose.service.auth import required_keys
from anypose.service.server import running_app
from anypose.service.settings import Settings


@contextmanager
def app_client(**options):
    """Unless told where, it keeps its collections in a folder of its own."""
    with TemporaryDirectory() as folder:
        settings = Settings(**{"device": "cpu", "data_dir": folder} | options)
        with (
            running_app(settings, required_keys(settings)) as app,
            TestClient(app, "http://localhost:8000") as client,
        ):
            yield client


@contextmanager
def running_service(log, *options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "anypose.service", "serve", "--port", str(port), *options]
    with (
        TemporaryDirectory() as folder,
        log.open("w") as output,
        subprocess.Popen(
            command, stderr=output, env=os.environ | {"ANYPOSE_DATA_DIR": folder}
        ) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):

        def answers():
            assert process.poll() is None, log.read_text()
            with suppress(httpx2.TransportError):
                return client.get("/readyz").is_success

        try:
            wait_for(answers, seconds=180)
            yield process, client
        finally:
            process.terminate()


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def conforms(kind, body):
    """Whether it is just what OpenAPI says of that response."""
    adapter = TypeAdapter(kind)
    return adapter.dump_python(adapter.validate_python(body), exclude_unset=True) == body


def refusal(response):
    """The status and detail of a problem."""
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["detail"]


def ended(client, accepted):
    """The job that a request has started, once it is done or has failed."""
    assert accepted.status_code == 202, accepted.text
    url = accepted.headers["location"]
    wait_for(lambda: client.get(url).json()["status"] in ("done", "failed"), seconds=120)
    return client.get(url).json()
