"""Clients that stop sending or taking cost the others nothing."""

import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from clouds import cloud_of, npy_of, stl_of
from serving import running_service, wait_for


def test_stalled_clients_are_dropped_and_hold_up_neither_requests_nor_sigterm(tmp_path):
    options = ["--stall-seconds", "2", "--grace-seconds", "1", "--workers", "1"]
    with running_service(tmp_path / "log", *options) as (process, client), ExitStack() as stack:

        def send(text):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", client.base_url.port))
            connection.sendall(text.replace("\n", "\r\n").encode())
            connection.settimeout(30)
            return connection

        upload = f"POST /v1/embed HTTP/1.1\nHost: localhost\nContent-Length: {1 << 30}\n\nabc"
        stalled = [send(upload) for _ in range(300)]
        assert client.post("/v1/embed", content=stl_of("cup")).is_success
        for connection in stalled:
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")

        file = npy_of(np.tile(cloud_of("lamp"), (300, 1)))
        assert client.put("/v1/collections/c/shapes/a", content=file).is_success
        download = "GET /v1/collections/c/files/a HTTP/1.1\nHost: localhost\n\n"
        if sys.platform == "linux":
            paused = send(download)
            assert paused.recv(12) == b"HTTP/1.1 200"
            wait_for(lambda: not is_connected(client.base_url.port, paused))
            with pytest.raises(ConnectionResetError):
                paused.makefile("rb").read()

        assert send(download).recv(12) == b"HTTP/1.1 200"
        send(upload)
        process.terminate()
        assert process.wait(20) == 0


def is_connected(port, connection):
    """As the service's end sees it."""
    ends = f":{port:04X} 0100007F:{connection.getsockname()[1]:04X}"
    return ends in Path("/proc/net/tcp").read_text()
