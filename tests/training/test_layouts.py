"""Each layout on disk gives the same shapes and labels."""

import json

import h5py
import numpy as np
import pytest
from clouds import blob, cloud_of, npy_of, stl_of, turned

from anypose.model import AnyposeError, formats
from anypose.model.samples import sample_mesh
from anypose.training.data import datasets
from anypose.training.data.datasets.splitting import hold_out


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def text(rows, separator=" "):
    return "\n".join(separator.join(map(str, row)) for row in rows) + "\n"


def names(data):
    return [each.name for each in data.examples]


@pytest.mark.parametrize("pattern", ["{kind}/{split}/{file}", "{split}/{kind}/deeper/{file}"])
def test_class_folders_with_splits(tmp_path, pattern):
    mesh = sample_mesh("table")
    off = f"OFF{len(mesh.points)} {len(mesh.faces)} 0\n"  # glued, as some of ModelNet's are
    off += text(mesh.points) + text([3, *face] for face in mesh.faces)
    files = [
        ("chair", "Train", "a.STL", stl_of("chair")),
        ("table", "Train", "b.xyz", text(cloud_of("table", 100))),
        ("table", "val", "c.npy", npy_of(cloud_of("table"))),
        ("table", "test", "d.off", off),
    ]
    write(tmp_path, {pattern.format(kind=k, split=s, file=f): body for k, s, f, body in files})
    train, test = datasets.load(tmp_path, "train"), datasets.load(tmp_path, "test")
    assert (train.classes, train.labels.tolist()) == (("chair", "table"), [0, 1])
    assert [name[-5:] for name in names(hold_out(train, 0.5)[1]) + names(test)] == [
        "c.npy",
        "d.off",
    ]
    np.testing.assert_allclose(test.cloud(0).std(axis=0), cloud_of("table").std(axis=0), rtol=0.05)


def test_bad_files_are_listed_and_litter_is_not(tmp_path):
    chair = stl_of("chair")
    files = {
        "chair/a.stl": chair,
        "chair/cut.stl": chair[:200],
        "chair/a.jpg": "",
        "top.stl": chair,
    }
    litter = ["chair/.DS_Store", "chair/._a.stl", "chair/Thumbs.db", "__MACOSX/chair/a.stl"]
    data = datasets.load(write(tmp_path, files | dict.fromkeys(litter, "x")), "train")
    assert names(data) == ["chair/a.stl"]
    assert {line.split(":")[0] for line in data.skipped} == {
        "chair/cut.stl",
        "*.jpg (1)",
        "top.stl",
    }


def test_a_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    far = cloud_of("chair") + np.array([5e5, 6e6, 0])
    write(tmp_path, {"a/a.npy": npy_of(np.vstack([far, [0, 0, 0]]))})
    first = datasets.load(tmp_path, "train").cloud(0)
    assert len(np.unique(first[:, 1])) > 1000  # map coordinates survive float32
    with monkeypatch.context() as patch:
        patch.delattr(formats, "read")
        assert (datasets.load(tmp_path, "train").cloud(0) == first).all()
    write(tmp_path, {"a/a.npy": npy_of(blob(0, 100))})
    assert len(datasets.load(tmp_path, "train").cloud(0)) == 100


def test_copies_of_a_shape_stay_on_one_side(tmp_path):
    files = {}
    for shape, width in enumerate([0.2, 0.5, 1, 2, 4, 8]):
        for copy in range(3):  # each is sampled anew, turned and scaled
            points = turned(cloud_of("table", 4096, copy) * [width, 1, 1], copy) * 10**copy
            files[f"table/{shape}-{copy}.npy"] = npy_of(points)
    training, validation = hold_out(datasets.load(write(tmp_path, files), "train"), 0.25)
    kept, held = ({name[6] for name in names(each)} for each in (training, validation))
    assert held and len(kept) >= 3 and not kept & held


def test_only_copies_cannot_be_split(tmp_path):
    write(tmp_path, {f"chair/{copy}.stl": stl_of("chair") for copy in range(4)})
    with pytest.raises(AnyposeError, match="two different shapes"):
        hold_out(datasets.load(tmp_path, "train"), 0.25)


POINTS = blob(0, 200).round(5)
HIGH = (POINTS[:, 0] > 1).astype(int)


def parts_found(data):
    """The part of the points of highest and of lowest x, which must be split as HIGH is."""
    order = data.cloud(0)[:, 0].argsort()
    labels = data.part_labels(0)[order]
    assert ((labels == labels[-1]) == np.sort(HIGH)).all()
    return data.parts[labels[0]], data.parts[labels[-1]]


def ply(kind, body):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "scalar_Label"))
    return f"ply\nformat {kind} 1.0\nelement vertex 200\n{properties}end_header\n".encode() + body


ROWS = np.column_stack([POINTS, HIGH + 1])
WORDS = [[("leg", "top")[high], *point] for point, high in zip(POINTS, HIGH, strict=True)]


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": text(ROWS)},
        {"a.txt": "nan nan nan 1\n" + text(ROWS)},
        {"a.xyz": text(np.column_stack([POINTS, ROWS]))},
        {"a.csv": "\ufeffPart;X;Y;Z\r\n" + text(WORDS, ";").replace(".", ",")},
        {"a.ply": ply("ascii", text(ROWS).encode())},
        {"a.ply": ply("binary_big_endian", ROWS.astype(">f4").tobytes())},
        {"a.npy": npy_of(POINTS), "a.seg": text(ROWS[:, 3:])},
    ],
)
def test_labelled_clouds(tmp_path, files):
    write(tmp_path / "desk", files)
    write(tmp_path, {"part_names.txt": "1 leg\ndesk/2 top\n"})
    assert parts_found(datasets.load(tmp_path, "train", "segment")) == ("desk/leg", "desk/top")


def test_colours_are_not_taken_for_labels(tmp_path):
    write(tmp_path, {"a.xyz": text(np.column_stack([POINTS, HIGH, HIGH, HIGH]))})
    with pytest.raises(AnyposeError, match="no part labels"):
        datasets.load(tmp_path, "train", "segment")


@pytest.mark.parametrize("layout", ["pts", "normal", "hdf5"])
def test_shapenet_part(tmp_path, layout):
    if layout == "hdf5":
        write(tmp_path, {"test_hdf5_file_list.txt": "ply_data_test0.h5\n"})
        with h5py.File(tmp_path / "ply_data_test0.h5", "w") as file:
            file["data"], file["label"], file["pid"] = POINTS[None], [[15]], 47 + HIGH[None]
    else:
        files = {
            "synsetoffset2category.txt": "Mug\t03797390\nTable\t04379243\n",
            "train_test_split/shuffled_test_file_list.json": json.dumps(["shape_data/04379243/b"]),
        }
        for name in "ab":
            if layout == "pts":
                files[f"04379243/points/{name}.pts"] = text(POINTS)
                files[f"04379243/points_label/{name}.seg"] = text(1 + HIGH[:, None])
            else:
                files[f"04379243/{name}.txt"] = text(np.column_stack([POINTS, POINTS, 47.0 + HIGH]))
        write(tmp_path, files)
    data = datasets.load(tmp_path, "test", "segment")
    assert (len(data), len(data.classes), len(data.parts)) == (1, 16, 50)
    assert parts_found(data) == ("table/top", "table/leg")


def test_scan_object(tmp_path):
    (tmp_path / "main_split").mkdir()
    with h5py.File(tmp_path / "main_split" / "training_objectdataset.h5", "w") as file:
        file["data"], file["label"] = [POINTS, POINTS], [4, 14]
    data = datasets.load(tmp_path, "train")
    assert [each.category for each in data.examples] == ["chair", "toilet"]
    np.testing.assert_allclose(data.cloud(1), POINTS, atol=1e-6)


def test_shrec17(tmp_path):
    mesh = sample_mesh("chair")
    obj = text(["v", *point] for point in mesh.points) + text(["f", *f] for f in mesh.faces + 1)
    listing = "id,synsetId,subSynsetId\n000007,03001627,1\n000009,04379243,2\n"
    data = datasets.load(write(tmp_path, {"test.csv": listing, "test/000007.obj": obj}), "test")
    assert (data.classes, names(data), len(data.skipped)) == (("03001627",), ["000007"], 1)
