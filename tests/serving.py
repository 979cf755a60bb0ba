"""The service under test: in process, or as the real command on a loopback port."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2
from fastapi.testclient import TestClient

from anypose.service.api.app import create_app
from anypose.service.engine import Engine
from anypose.service.keys import required_keys
from anypose.service.settings import Settings


@contextmanager
def app_client(**options):
    settings = Settings(**{"device": "cpu"} | options)
    with Engine(settings) as engine:
        app = create_app(engine, required_keys(settings))
        with TestClient(app, "http://localhost:8000") as client:
            yield client


@contextmanager
def running_service(log, *options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "anypose.service", "serve", "--port", str(port), *options]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stderr=output, env=os.environ) as process,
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


def refusal(response):
    """The status and detail of a problem."""
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == response.status_code
    return response.status_code, response.json()["detail"]
