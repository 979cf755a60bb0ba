import codecs
import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from serving import app_client, conforms, refusal
from solids import bolt, bracket, placed, pose, scan
from typer.testing import CliRunner

from anypose.model.comparison import Compared
from anypose.model.render.painting import as_ply
from anypose.model.samples import binary_stl
from anypose.service import reports
from anypose.service.cli import app
from anypose.service.cli.part_folder import PartFolder

LEFT, RIGHT = binary_stl(bracket()), binary_stl(placed(bracket(), pose(0, -1)))


@pytest.fixture(scope="module")
def client():
    with app_client() as client:
        yield client


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = tmp_path / "parts"
    (folder / "old").mkdir(parents=True)
    files = {
        "=left.stl": LEFT,
        "old/<b>right.stl": RIGHT,
        "inches.stl": binary_stl(placed(bracket(), pose(1, 1 / 25.4))),
        "left v2.stl": binary_stl(bracket(hole=(42, 7))),
        "screw.stl": binary_stl(bolt(4, 20)),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def post(client, source=RIGHT, target=LEFT, **options):
    files = {"source": ("a.stl", source), "target": ("b.stl", target)}
    return client.post("/v1/compare", files=files, params=options)


def test_the_route_and_the_command_give_one_answer(client, folder):
    body = post(client, units="mm").json()
    assert conforms(Compared, body)
    assert (body["verdict"], body["units"]) == ("mirrored", "mm")
    assert body["transform"] @ pose(0, -1) == pytest.approx(np.eye(4), abs=1e-3)
    pair = folder / "old/<b>right.stl", folder / "=left.stl"
    line = json.loads(run("compare", *pair, "--units", "mm", "--json").stdout)
    assert line == {"file": str(pair[0]), **body}
    assert run("compare", *pair).stdout.startswith("mirrored\n")


def test_json_bodies_and_options(client):
    part, points = bracket(), placed(scan(bracket(), 2500), pose(2, 0.3)).points.tolist()
    body = {
        "source": {"points": points},
        "target": {"points": part.points.tolist(), "faces": part.faces.tolist()},
    }
    options = {"allow_scale": True, "deviations": True, "tolerance": 0.5}
    answer = client.post("/v1/compare", json=body, params=options).json()
    assert (answer["verdict"], answer["tolerance"]) == ("scaled", pytest.approx(0.5))
    assert len(answer["deviations"]["source"]["distances"]) == 2500


def test_refusals_name_the_cause(client, folder):
    status, detail = refusal(post(client, target=LEFT[:200]))
    assert (status, detail[:11]) == (422, "In `target`")
    for tolerance in ("0", "nan", "inf"):
        assert "tolerance" in refusal(post(client, tolerance=tolerance))[1]
    assert "`target`" in refusal(client.post("/v1/compare", files={"source": ("a.stl", LEFT)}))[1]
    missing = run("compare", folder / "none.stl", folder / "screw.stl")
    assert (missing.exit_code, "none.stl" in missing.stderr) == (1, True)
    assert run("duplicates", folder / "screw.stl").exit_code == 2
    assert run("duplicates", folder, "--tolerance", "-1").exit_code == 2


def test_duplicates_as_table_csv_and_page(folder, tmp_path):
    (folder / "broken.stl").write_bytes(LEFT[:200])
    before = sorted(folder.rglob("*"))
    result = run("duplicates", folder, "--csv", tmp_path / "r.csv", "--html", tmp_path / "r.html")
    assert (result.exit_code, "broken.stl" in result.stderr) == (1, True)
    assert "mirrored  old/<b>right.stl" in result.stdout
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert {row["name"]: row["verdict"] for row in rows} == {
        "'=left.stl": "representative",
        "inches.stl": "scaled",
        "old/<b>right.stl": "mirrored",
    }
    page = (tmp_path / "r.html").read_text()
    assert page.count("data:image/png;base64,") == 3
    assert "&lt;b&gt;right.stl" in page
    assert "<b>right" not in page
    assert sorted(folder.rglob("*")) == before


def test_a_second_run_reads_only_what_changed_and_survives_a_damaged_cache(
    folder, tmp_path, monkeypatch
):
    def members():
        result = run("duplicates", folder, "--json")
        assert result.exit_code == 0
        return [member["name"] for member in json.loads(result.stdout)["members"]]

    read, original = [], PartFolder.remember
    monkeypatch.setattr(PartFolder, "remember", lambda *a: read.append(a) or original(*a))
    assert members() == ["inches.stl", "old/<b>right.stl"]
    (folder / "screw.stl").write_bytes(LEFT)
    (folder / "inches.stl").unlink()
    assert members() == ["old/<b>right.stl", "screw.stl"]
    assert len(read) == 6
    [cache] = (tmp_path / "cache").rglob("*.sqlite")
    cache.write_bytes(b"not a database" * 100)
    assert members() == ["old/<b>right.stl", "screw.stl"]
    assert not cache.exists()


def test_no_name_becomes_a_formula_in_any_spreadsheet():
    names = ["a;=1+1;.stl", "=b.stl", 'c;"@x', "d\t+1", "Größe;2-3.stl"]
    members = [{"name": n, "verdict": "same", "scale": 1, "deviation": 0} for n in names]
    text = reports.as_csv([{"representative": names[0], "units": "mm", "members": members}])
    assert text.encode().startswith(codecs.BOM_UTF8) and '"Größe;2-3.stl"' in text
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_an_inspection_as_lines_a_coloured_file_and_a_report(client, folder, tmp_path):
    source, out, page = folder / "<i>v2.stl", tmp_path / "out.ply", tmp_path / "report.html"
    source.write_bytes(binary_stl(bracket(hole=(33, 7))))
    target = tmp_path / "metres.ply"
    target.write_bytes(as_ply(replace(placed(bracket(), pose(0, 1e-3)), units="m")))
    arguments = "compare", source, target, "--units", "mm", "--tolerance", "0.1"
    lines = run(*arguments, "--out", out, "--html", page).stdout.splitlines()
    assert lines[0] == "different" and "tolerance  0.1 mm" in lines
    assert sorted(line.split()[0] for line in lines if "mm^2" in line) == ["added", "removed"]
    text = page.read_text()
    assert text.count("data:image/png") == 4 and "<td>removed" in text and "<i>v2" not in text
    files = {"source": source.read_bytes(), "target": target.read_bytes()}
    sent = client.post("/v1/compare?units=mm&tolerance=0.1&output=ply", files=files)
    assert (sent.content, sent.headers["anypose-verdict"]) == (out.read_bytes(), "different")
    out.write_bytes(b"edited")
    assert "--force" in run(*arguments, "--out", out).stderr
    assert run(*arguments, "--out", target, "--force").exit_code == 2
    assert out.read_bytes() == b"edited" and files["target"] == target.read_bytes()
