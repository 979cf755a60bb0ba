"""Gzipped files and ZIPs, and which files of a folder are shapes."""

import numpy as np
import pytest
import writers
from fuzz import check
from writers import BOX, TRIANGLES, cloud, gzipped, zipped

from anypose.model.errors import InputError, LimitError
from anypose.model.folders import files_in, is_shape
from anypose.model.formats import is_plain, read
from anypose.model.limits import Limits

FILES = writers.every_file()
OBJ = writers.obj(BOX, TRIANGLES)
TEXTURE = writers.png(np.zeros((4, 4, 3), np.uint8))
SIDE_FILES = {"README.txt": "1 2 3", "a.mtl": "", "a.png": TEXTURE, "__MACOSX/._a.obj": "?"}


@pytest.mark.parametrize("name", FILES)
def test_every_format_in_either_wrapper(name):
    format, data = FILES[name]
    expected = read(data, format=format)
    members = {f"model/a.{format}": data} | SIDE_FILES
    for wrapped, options in [
        (gzipped(data), {"name": f"A.{format}.GZ"}),
        (gzipped(data), {"name": f"a.{format}"}),
        (gzipped(data), {"format": format}),
        (data, {"name": f"a.{format}.gz"}),
        (zipped(members), {"name": "a.zip"}),
        (zipped(members), {"format": "zip" if data.startswith(b"PK") else format}),
        (zipped(members), {}),
    ]:
        shape = read(wrapped, **options)
        np.testing.assert_array_equal(shape.points, expected.points)
        assert shape.format == format
        assert not is_plain(wrapped, **options)


def test_a_gltf_finds_its_buffer_in_the_zip_and_nowhere_else(tmp_path):
    file = writers.Gltf(BOX, TRIANGLES)
    data = zipped({"m/a.gltf": file.text("../my%20data/a.bin"), "my data/a.bin": file.binary})
    np.testing.assert_array_equal(read(data).points, BOX)
    (tmp_path / "a.bin").write_bytes(file.binary)
    with pytest.raises(InputError):
        read(zipped({"a.gltf": file.text(str(tmp_path / "a.bin"))}))


def test_the_format_picks_among_a_zips_shapes():
    data = zipped({"a.obj": OBJ, "a.stl": writers.stl(BOX, TRIANGLES)})
    assert read(data, format="stl").format == "stl"
    with pytest.raises(InputError, match=r"2 shapes \(a.obj, a.stl\)"):
        read(data)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzipped(OBJ)[:-9], "cut off"),
        (zipped({"a.obj": OBJ})[:-9], "cut off"),
        (gzipped(b""), "empty"),
        (gzipped(gzipped(OBJ)), "another archive"),
        (zipped({"a.zip": zipped({"a.obj": OBJ})}), "no file of a known format"),
        (gzipped(bytes(257) + b"ustar\0"), "Unpack it"),
    ],
    ids=range(6),
)
def test_faults(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


@pytest.mark.parametrize("data", [gzipped(OBJ), zipped({"a.obj": OBJ})], ids=["gz", "zip"])
def test_limits_and_damage(data):
    assert read(data, limits=Limits(max_unpacked_bytes=len(OBJ))).format == "obj"
    with pytest.raises(LimitError, match="unpacked"):
        read(data, limits=Limits(max_unpacked_bytes=len(OBJ) - 1))
    flipped = [data[:at] + bytes([data[at] ^ 0xFF]) + data[at + 1 :] for at in range(len(data))]
    assert not all([check(each, None) for each in flipped])  # noqa: C419


def test_side_files_in_a_folder_are_no_shapes(tmp_path):
    shapes = {
        "a.obj.gz": gzipped(OBJ),
        "b.zip": zipped({"b.obj": OBJ} | SIDE_FILES),
        "depth.png": writers.png(np.ones((4, 4), np.uint16)),
        "sweep.bin": writers.sweep(cloud()),
    }
    others = {
        "all.zip": zipped({"a.obj": OBJ, "b.obj": OBJ}),
        "log.gz": gzipped(b"text"),
        "scene.bin": writers.Gltf(cloud()).binary,
        "texture.png": TEXTURE,
    }
    for name, data in (shapes | others).items():
        (tmp_path / name).write_bytes(data)
    assert [path.name for path in files_in(tmp_path) if is_shape(path)] == list(shapes)
