import pytest

from anypose.model.outputs import OutputError, Outputs


def test_only_its_own_unchanged_output_is_replaced(tmp_path):
    path, outputs = tmp_path / "new" / "a.ply", Outputs("segment")
    outputs.write(path, b"first")
    outputs.write(path, b"second")
    with pytest.raises(OutputError, match="--force"):
        Outputs("compare").write(path, b"another command's")
    path.write_bytes(b"corrected")
    with pytest.raises(OutputError, match="--force"):
        outputs.write(path, b"third")
    assert path.read_bytes() == b"corrected"
    Outputs("segment", force=True).write(path, b"third")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"third"]


def test_a_link_does_not_hide_a_users_file(tmp_path):
    (tmp_path / "scan.csv").write_text("1,2,3")
    (tmp_path / "report.csv").symlink_to("scan.csv")
    with pytest.raises(OutputError):
        Outputs("duplicates").check(None, tmp_path / "report.csv")
