"""What several data sets, or several spellings, become together."""

from dataclasses import replace

import numpy as np
from clouds import cloud_of, npy_of

from anypose.model.runtime.bundle import Bundle
from anypose.training.data import datasets
from anypose.training.data.datasets.dataset import merge
from anypose.training.data.datasets.splitting import divide
from anypose.training.export.terms import terms_of


def test_each_set_stands_on_its_own_axis(data):
    first = datasets.load(data, "train")
    second = replace(first, up=2)
    both = merge([first, second])
    np.testing.assert_array_equal(both.cloud(0), first.cloud(0))
    np.testing.assert_array_equal(both.cloud(len(first))[:, both.up], second.cloud(0)[:, 2])
    assert divide(first, second, 0.2).others.up == first.up


def test_spellings_of_a_part_become_one(tmp_path, capsys):
    for index, seat in enumerate(["SEAT", "seat", "Seat"]):
        rows = [f"{x},{y},{z},{seat if z > 0.4 else 'leg'}" for x, y, z in cloud_of("chair", 200)]
        path = tmp_path / str(index // 2) / "chair" / f"{index}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(["x,y,z,part", *rows]))
    shapes = datasets.load_all([tmp_path / "0", tmp_path / "1"], "train", "segment")
    assert set(shapes.parts) == {"chair/leg", "chair/seat"}
    assert all(set(shapes.part_labels(row)) == {0, 1} for row in range(3))
    assert "'SEAT' is taken as 'seat'" in capsys.readouterr().err


def test_control_characters_of_a_class_are_not_printed(command, tmp_path):
    (tmp_path / "a\x1b[2Jb").mkdir()
    (tmp_path / "a\x1b[2Jb" / "one.npy").write_bytes(npy_of(cloud_of("chair", 200)))
    result = command("evaluate", "modelnet40-compact", tmp_path, "--device=cpu")
    assert "lacks: a\\x1b[2Jb" in result.stderr and "\x1b" not in result.output


def test_terms_follow_all_data(tmp_path):
    mine, named, renamed = (tmp_path / name for name in ("mine", "ModelNet10", "mn"))
    for folder in (mine, named, renamed):
        folder.mkdir()
    (renamed / "shape_names.txt").write_text("glass_box\nrange_hood\nxbox\n")
    assert terms_of(None, [mine], None, []) == "Not stated for mine."
    for stated, other in ((None, named), ("CC0.", renamed)):
        terms = terms_of(stated, [mine, other], None, [])
        assert terms.startswith(stated or "Not stated for mine.") and "research only" in terms
    for start, teachers in ((Bundle.open(), []), (None, [Bundle.open()])):
        assert terms_of("CC0.", [mine], start, teachers).count("research only") == 1
