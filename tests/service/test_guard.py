import stat

import pytest
from clouds import stl_of
from serving import app_client, refusal
from typer.testing import CliRunner

from anypose.service.auth import required_keys
from anypose.service.cli import app
from anypose.service.errors import SetupError
from anypose.service.settings import Settings


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def test_on_loopback_foreign_hosts_and_origins_are_refused():
    cases = [
        ({}, 200),
        ({"host": "127.0.0.1:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "http://localhost:8000"}, 200),
        ({"host": "Parts.Example", "origin": "https://parts.example"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "[broken"}, 403),
        ({"origin": "https://other.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
    ]
    with app_client(allowed_hosts="parts.example") as client:
        assert [(h, client.get("/v1/models", headers=h).status_code) for h, _ in cases] == cases


def test_off_loopback_a_key_is_made_kept_and_required(tmp_path):
    with app_client(host="0.0.0.0", data_dir=tmp_path) as client:  # in process: nothing listens
        key = CliRunner().invoke(app, ["key", "--data-dir", str(tmp_path)]).stdout.strip()
        assert client.get("/v1/models", headers=bearer(key)).status_code == 200
        for headers in ({}, bearer(""), bearer(key[:-1]), {"authorization": key}):
            assert refusal(client.get("/metrics", headers=headers))[0] == 401
        assert all(client.get(path).is_success for path in ("/livez", "/readyz", "/docs"))
    assert stat.S_IMODE((tmp_path / "api-key").stat().st_mode) == 0o600
    assert required_keys(Settings(host="0.0.0.0", data_dir=tmp_path)).write == key


def test_the_read_key_allows_only_what_stores_nothing():
    with app_client(api_key="w", read_key="r") as client:
        assert client.post("/v1/embed", content=stl_of("chair")).status_code == 401
        assert client.post("/v1/embed", content=stl_of("chair"), headers=bearer("r")).is_success
        assert client.get("/metrics", headers=bearer("r")).is_success
        assert client.put("/v1/other", headers=bearer("r")).status_code == 403
        assert client.put("/v1/other", headers=bearer("w")).status_code == 404


def test_the_two_keys_must_differ():
    with pytest.raises(SetupError, match="must differ"):
        required_keys(Settings(api_key="k", read_key="k"))
