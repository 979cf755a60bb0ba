"""What holds for every format."""

import subprocess
import sys

import numpy as np
import pytest
import writers
from writers import BOX, CLOUD_WRITERS, MESH_WRITERS, TRIANGLES, cloud, format_of

from anypose.model.errors import InputError, LimitError, UnknownFormatError
from anypose.model.formats import FORMATS, kernels, read, warm_up
from anypose.model.limits import Limits

FILES = writers.every_file()


@pytest.mark.parametrize("writer", MESH_WRITERS)
def test_one_mesh_in_every_format(writer):
    shape = read(MESH_WRITERS[writer](BOX, TRIANGLES), format=format_of(writer))
    np.testing.assert_array_equal(shape.points[shape.faces], BOX[TRIANGLES])
    assert (shape.format, shape.dropped_points) == (format_of(writer), 0)


@pytest.mark.parametrize("writer", CLOUD_WRITERS)
@pytest.mark.parametrize("count", [40, 25_000])
def test_one_cloud_in_every_format(writer, count):
    shape = read(CLOUD_WRITERS[writer](cloud(count)), format=format_of(writer))
    np.testing.assert_array_equal(shape.points, cloud(count))
    assert shape.faces is None


@pytest.mark.parametrize("name", FILES)
def test_the_signature_gives_the_format(name):
    format, data = FILES[name]
    shape = read(data, name="upload.bin")
    assert shape.format == ("xyz" if format in ("pts", "csv", "tsv", "asc") else format)
    np.testing.assert_array_equal(shape.points, read(data, format=format).points)


def test_a_binary_stl_with_no_count_or_further_bytes_needs_no_name():
    data = writers.stl(BOX, TRIANGLES)
    for each in (data[:80] + bytes(4) + data[84:], data + b"exported by a slicer\n" * 5):
        assert len(read(each).faces) == 12


def test_the_option_outranks_the_name():
    assert read(writers.obj(BOX), format=".OBJ", name="a.ply").format == "obj"
    assert read(writers.lines(BOX).encode(), name="my.scans/A.TXT").format == "txt"


@pytest.mark.parametrize("data", [b"\x89ABC\r\n\x1a\n\0\0", b"Dear reader", b"<svg d='1 2 3'/>"])
def test_unknown_content(data):
    with pytest.raises(UnknownFormatError, match="ply, obj"):
        read(data)


def test_unknown_options():
    with pytest.raises(UnknownFormatError, match="abc"):
        read(b"1 2 3", format="abc")
    with pytest.raises(InputError, match="furlong"):
        read(b"1 2 3", units="furlong")


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b"\xff\xd8\xff\xe0" + bytes(range(200)), None, "photo.*16-bit PNG"),
        (b"\xff\xd8\xff\xe0" + b"\xf0" * 200, "renamed.stl", "photo"),
        (writers.png(np.zeros((8, 8, 3), np.uint8)), None, "picture, not a depth image"),
        (b"%PDF-1.7\n1 0 0\n2 0 1\n3 1 1\n", "drawing.txt", "PDF.*STEP"),
        (bytes(range(200)), "Bracket.SLDPRT", "SolidWorks.*STEP"),
        (writers.zipped({"a.sldprt": bytes(99), "notes.txt": "Hi"}), "a.zip", "SolidWorks"),
        (writers.zipped({"Document.xml": "<a/>", "x.stl": "?"}), "a.FCStd", "FreeCAD.*STEP"),
        (b"Kaydara FBX Binary  \0", None, "FBX.*GLB"),
        (b"G1 10 20 30\n" * 40, "part.gcode", "printer"),
        (b"ISO-10303-21;\nHEADER;", "house.ifc", "building model"),
    ],
    ids=range(10),
)
def test_a_foreign_file_is_named_with_what_to_export(data, name, message):
    with pytest.raises(UnknownFormatError, match=message):
        read(data, name=name)


@pytest.mark.parametrize("format", ["txt", "stl", "las"])
@pytest.mark.parametrize("true", ["obj", "off", "glb"])
def test_a_wrong_suffix_is_named(format, true):
    with pytest.raises(InputError, match=f"content is {true.upper()}"):
        read(MESH_WRITERS[true](BOX, TRIANGLES), format=format)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("data", [b"", b"\n", b"no shape", bytes(range(256)) * 2])
def test_rubbish_is_refused_in_silence(format, data, capfd):
    with pytest.raises(InputError):
        read(data, format=format)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", [n for n in FILES if FILES[n][0] not in "obj xyz csv tsv asc bin"])
def test_a_cut_off_file_is_refused(name):
    format, data = FILES[name]
    for size in range(1, len(data) - 30, 7):
        with pytest.raises(InputError):
            read(data[:size], format=format)


@pytest.mark.parametrize("name", FILES)
def test_limits(name):
    format, data = FILES[name]
    shape = read(data, format=format)
    sizes = {"upload_bytes": len(data), "points": len(shape.points)}
    if shape.faces is not None:
        sizes["faces"] = len(shape.faces)
    for limit, size in sizes.items():
        assert read(data, format=format, limits=Limits(**{f"max_{limit}": size})).format == format
        with pytest.raises(LimitError, match=f"ANYPOSE_MAX_{limit.upper()}"):
            read(data, format=format, limits=Limits(**{f"max_{limit}": size - 1}))


@pytest.mark.parametrize("name", ["mesh-3mf", "cloud-npz", "cloud-pcd-compressed", "cloud-laz"])
def test_the_limit_on_unpacked_bytes(name):
    with pytest.raises(LimitError, match="unpacked"):
        read(FILES[name][1], limits=Limits(max_unpacked_bytes=400))


@pytest.mark.parametrize("writer", ["ply-ascii", "obj", "off", "pcd-ascii", "pcd-binary", "csv"])
def test_non_finite_points_are_dropped_and_counted(writer):
    points = cloud()
    points[0, 0], points[7], points[-1, 2] = np.nan, np.inf, -np.inf
    shape = read(CLOUD_WRITERS[writer](points))
    np.testing.assert_array_equal(shape.points, np.delete(points, [0, 7, 39], axis=0))
    assert shape.dropped_points == 3


@pytest.mark.parametrize("writer", ["ply-ascii", "ply-little", "obj", "pcd-ascii", "laz", "xyz"])
def test_georeferenced_points_keep_their_precision(writer):
    points = cloud() + np.array([665_187, 5_648_349, 240])
    data = CLOUD_WRITERS[writer](points)
    shape = read(data.replace(b"double", b"float") if writer == "ply-ascii" else data)
    np.testing.assert_array_equal(shape.points, points)


@pytest.mark.parametrize("writer", ["ply-little", "pcd-ascii", "xyz"])
def test_unlabelled_degrees_are_refused_but_a_rod_is_not(writer):
    needle = cloud() * [1e-5, 1e-5, 1]
    with pytest.raises(InputError, match="longitude and latitude"):
        read(CLOUD_WRITERS[writer](needle + np.array([-94.68, 31.04, 100])))
    assert len(read(CLOUD_WRITERS[writer](needle)).points) == 40


def test_units_apply_only_where_the_file_states_none():
    assert read(writers.stl(BOX, TRIANGLES)).units is None
    assert read(writers.stl(BOX, TRIANGLES), units="in").units == "in"
    assert read(FILES["mesh-3mf"][1], units="in").units == "mm"
    assert read(FILES["mesh-glb"][1], units="in").units == "m"
    maya = b"# This file uses centimeters as units for non-parametric coordinates.\n"
    assert read(maya + writers.obj(BOX), units="in").units == "cm"


@pytest.mark.parametrize(
    "name",
    [
        *("mesh-ply-ascii", "mesh-obj", "mesh-off", "mesh-stl-ascii"),
        *("cloud-pcd-ascii", "cloud-pts", "cloud-ptx"),
    ],
)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \n\n  ").encode(),
        lambda text: text.replace(" ", "\t").encode(),
        lambda text: text.replace(".", ",").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: text.encode() + b"\x1a",
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\ufeff" + text).encode("utf-16-be"),
    ],
)
def test_text_as_it_gets_saved(name, save):
    format, data = FILES[name]
    clean, shape = read(data), read(save(data.decode()), format=format)
    np.testing.assert_array_equal(shape.points, clean.points)
    np.testing.assert_array_equal(shape.faces, clean.faces)
    np.testing.assert_array_equal(read(save(data.decode())).points, clean.points)


def test_warm_up_compiles_all_that_reading_needs():
    warm_up()
    for format, data in FILES.values():
        read(data, format=format)
    assert len(kernels.scan.signatures) == len(kernels.walk.signatures) == 1


def test_importing_loads_no_reader():
    code = "import sys, anypose.model.formats; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    libraries = {"trimesh", "laspy", "DracoPy", "lzf", "mapbox_earcut", "cascadio", "pye57"}
    libraries |= {"pyproj", "PIL"}
    assert not {*libraries, "anypose.model.formats.kernels"} & set(loaded.stdout.split())
