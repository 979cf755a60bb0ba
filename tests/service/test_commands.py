import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from clouds import cloud_of, stl_of
from serving import running_service, wait_for
from typer.testing import CliRunner

from anypose.service.cli import app


def anypose(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "a.stl").write_bytes(stl_of("chair"))
    np.savetxt(tmp_path / "inner" / "b\x1b[2J.xyz", cloud_of("table"))
    (tmp_path / "._a.stl").write_bytes(b"a resource fork")
    (tmp_path / "photo.jpg").write_bytes(b"not a shape")
    return tmp_path


def test_classify_walks_folders_and_keeps_names_as_text(folder):
    result = anypose("classify", folder)
    rows = [line.split("\t")[:2] for line in result.stdout.splitlines()]
    assert rows == [[f"{folder}/a.stl", "chair"], [f"{folder}/inner/b\\x1b[2J.xyz", "table"]]
    assert result.exit_code == 0


def test_json_lines_are_the_routes_bodies_and_a_bad_file_stops_nothing(folder, model):
    paths = [folder / "photo.jpg", folder / "gone.stl", folder / "a.stl"]
    result = anypose("embed", *paths, "--json", "--device", "cpu")
    unknown, missing, good = map(json.loads, result.stdout.splitlines())
    assert (unknown["error"]["status"], missing["file"]) == (415, str(paths[1]))
    assert good == {"file": str(paths[2]), **model.embed(paths[2])}
    assert result.exit_code == 1


@pytest.mark.parametrize("command", ["classify", "embed", "segment"])
def test_a_format_that_a_worker_reads_is_answered(command, tmp_path):
    np.savez(tmp_path / "chair.npz", points=cloud_of("chair"))
    result = anypose(command, tmp_path, "--json")
    assert json.loads(result.stdout)["shape"]["format"] == "npz"


def test_what_cannot_run_says_why(folder, tmp_path_factory):
    for arguments, cause in [
        (("classify", folder, "--model", "nope"), "not a model bundle"),
        (("classify", tmp_path_factory.mktemp("empty")), "no files of a known format"),
        (("serve", "--workers", 0), "workers"),
        (("sample", "table", "--out", folder / "a.stl"), "exists"),
    ]:
        result = anypose(*arguments)
        assert result.exit_code == 2 and cause in result.stderr
    assert (folder / "a.stl").read_bytes() == stl_of("chair")


def test_serving_never_imports_torch():
    code = "import sys, anypose.service.server; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_real_service_forgets_leavers_and_drains_on_sigterm(tmp_path):
    body, log = stl_of("chair"), tmp_path / "log"
    head = (
        f"POST /v1/classify?format=stl HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}"
    )

    with running_service(log) as (process, client):

        def begin_upload():
            connection = socket.create_connection(("127.0.0.1", client.base_url.port))
            connection.sendall(head.encode() + b"\r\n\r\n" + body[:100])
            wait_for(lambda: "anypose_queue_bytes 100.0" in client.get("/metrics").text)
            return connection

        begin_upload().close()
        wait_for(lambda: "anypose_queue_bytes 0.0" in client.get("/metrics").text)
        with begin_upload() as connection:
            process.terminate()
            connection.sendall(body[100:])
            assert b'"label":"chair"' in connection.makefile("rb").read()
        assert process.wait(30) == 0
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line["status"] for line in lines if "status" in line] == [408, 200]
    assert "format=" not in log.read_text()
