"""PCD, LAS, E57 and NumPy's arrays."""

import struct
import sys

import laspy
import lzf
import numpy as np
import pytest
from writers import BOX, QUADS, TRIANGLES, cloud, e57, geo_keys, las, lines, npy, npz, pcd

from anypose.model.errors import InputError, UnknownFormatError
from anypose.model.formats import read
from anypose.model.geometry.summary import measure

POINTS = cloud()


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
def test_pcd_with_further_fields_and_loose_spelling(encoding):
    head = (
        "VERSION .5\nFIELDS histogram Z _ X Y\nSIZE 2 8 1 4 4\nTYPE u f u f f\nCOUNT 3 1 2 1 1\n"
        f"WIDTH 8\nHEIGHT 5\nDATA {encoding}\n"
    )
    records = np.ones(40, [("h", "<3u2"), ("z", "<f8"), ("_", "2u1"), ("x", "<f4"), ("y", "<f4")])
    records["x"], records["y"], records["z"] = POINTS.T
    fields = b"".join(records[name].tobytes() for name in records.dtype.names)
    packed = lzf.compress(fields)
    body = {
        "ascii": lines([1, 1, 1, z, 1, 1, x, y] for x, y, z in POINTS).encode(),
        "binary": records.tobytes() + bytes(999),
        "binary_compressed": struct.pack("<II", len(packed), len(fields)) + packed + bytes(999),
    }
    np.testing.assert_array_equal(read(head.encode() + body[encoding]).points, POINTS)


def test_pcd_with_its_header_padded_to_a_page():
    head, end, body = pcd(POINTS, "binary").partition(b"binary\n")
    np.testing.assert_array_equal(read((head + end).ljust(4096, b"\0") + body).points, POINTS)


@pytest.mark.parametrize("encoding", ["ascii", "binary", "binary_compressed"])
@pytest.mark.parametrize("count", [b"39", b"41"])
def test_pcd_with_a_wrong_count(encoding, count):
    with pytest.raises(InputError, match=r"count is wrong|header implies"):
        read(pcd(POINTS, encoding).replace(b" 40\n", b" %s\n" % count))


@pytest.mark.parametrize(
    ("compress", "count"), [(False, 39), (False, 41), (True, 60), (True, 10**6)]
)
def test_las_with_a_wrong_count(compress, count, capfd):
    data = bytearray(las(POINTS, compress))
    struct.pack_into("<I", data, 107, count)
    with pytest.raises(InputError, match=r"count is wrong|damaged"):
        read(data)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("place", "message"), [(38, "but holds"), (42, "shorter than it")])
def test_laz_whose_chunk_overstates_its_size(place, message):
    data = bytearray(las(POINTS, True, version="1.4"))
    struct.pack_into("<I", data, struct.unpack_from("<I", data, 96)[0] + place, 2**31)
    with pytest.raises(InputError, match=message):
        read(data)


def wkt(text):
    return laspy.VLR("LASF_Projection", 2112, record_data=text.encode() + b"\0")


DEGREES = 'GEOGCS["a",UNIT["degree",0.01745]]'


@pytest.mark.parametrize(
    ("record", "unit"),
    [
        (geo_keys((1024, 1), (3076, 9002)), "ft"),
        (geo_keys((1024, 1), (3076, 9001), (4099, 9001)), "m"),
        (geo_keys((1024, 1), (3076, 9001), (4099, 9003)), "m"),
        (wkt(f'PROJCS["a",{DEGREES},UNIT["metre",1]]'), "m"),
        (wkt(f'PROJCS["a",{DEGREES},UNIT["Foot_US",0.3048006096]]'), "us-ft"),
        (wkt(f'PROJCS["a",{DEGREES},UNIT["metre",1]],VERT_CS["b",UNIT["foot",0.3048]]'), "m"),
    ],
)
def test_las_units(record, unit):
    assert read(las(POINTS, records=[record])).units == unit


@pytest.mark.parametrize(
    ("record", "unit", "height_scale"),
    [
        (geo_keys((1024, 1), (3072, 2263)), "us-ft", 1),
        (geo_keys((3072, 2992), (4096, 5703)), "ft", 1 / 0.3048),
        (geo_keys((3072, 26910), (4096, 6360)), "m", 1200 / 3937),
        (geo_keys((3072, 2263), (4096, 5703), (4099, 9003)), "us-ft", 1),
        (geo_keys((3072, 26910), (3076, 9002), (4096, 5103)), "ft", 1),
        (geo_keys((1024, 1), (3076, 1033), (4099, 9001)), "cm", 100),
        (geo_keys((1024, 3), (2048, 4978)), "m", 1),
        (geo_keys((1024, 1), (2048, 4269), (3072, 32767)), None, 1),
        (geo_keys((1024, 1), (3072, 1)), None, 1),
        (wkt("EPSG:26910+6360"), "m", 1200 / 3937),
    ],
)
def test_las_units_from_codes(record, unit, height_scale):
    shape = read(las(POINTS, records=[record]))
    assert (shape.units, shape.height_scale) == (unit, pytest.approx(height_scale))


def test_las_heights_in_feet_over_metres_do_not_stretch_the_shape():
    shape = read(las(POINTS, records=[geo_keys((1024, 1), (3076, 9001), (4099, 9002))]))
    summary, (points,) = measure(shape, 64)
    np.testing.assert_allclose(points, POINTS * [1, 1, 0.3048])
    assert summary["bbox_max"] == POINTS.max(axis=0).tolist()


@pytest.mark.parametrize("record", [geo_keys((1024, 2)), geo_keys((2048, 4326)), wkt(DEGREES)])
def test_las_in_degrees(record):
    with pytest.raises(InputError, match="Reproject"):
        read(las(POINTS, records=[record]))
    assert len(read(las(POINTS + 500_000, records=[record])).points) == 40


def test_e57_scans_in_their_poses():
    pytest.importorskip("pye57")
    states = np.zeros(40, np.int8)
    states[:3] = 2
    pose = {"rotation": np.array([1, 0, 0, 1]) / 2**0.5, "translation": np.array([5e6, 0, 1])}
    data = e57(POINTS, (POINTS, {"cartesianInvalidState": states}, pose))
    shape = read(data)
    x, y, z = POINTS[3:].T
    expected = np.vstack([POINTS, np.stack([5e6 - y, x, z + 1], axis=1)])
    np.testing.assert_allclose(shape.points, expected, rtol=0, atol=1e-8)
    assert (shape.format, shape.units, shape.dropped_points) == ("e57", "m", 3)
    with pytest.raises(InputError, match="cut off"):
        read(data[:-1024])


def test_a_single_e57_scan_has_a_viewpoint():
    pytest.importorskip("pye57")
    scan = (POINTS, {}, {"rotation": np.array([1.0, 0, 0, 0]), "translation": np.array([5, 0, 1])})
    assert read(e57(scan)).viewpoint.tolist() == [5, 0, 1]
    assert read(e57(scan, scan)).viewpoint is None


def test_e57_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pye57", None)
    with pytest.raises(UnknownFormatError, match=r"anypose\[e57\]"):
        read(b"ASTM-E57")


@pytest.mark.parametrize(
    "data",
    [
        npy(POINTS.astype(">f4")),
        npy(np.asfortranarray(POINTS)),
        npy(POINTS.T),
        npy(POINTS[None]),
        npy(np.hstack([POINTS, POINTS + 1])),
        npy(np.rec.fromarrays([POINTS[:, 2], *POINTS.T], names="i,X,Y,Z")),
        npy(POINTS).replace(b"(40, 3), }  ", b"(40L, 3L), }"),
        npz(arr_0=POINTS),
        npz(scan=POINTS, normals=POINTS + 1, weights=POINTS[:, 0]),
        npz(x=POINTS[:, 0], y=POINTS[:, 1], z=POINTS[:, 2]),
    ],
    ids=range(10),
)
@pytest.mark.filterwarnings("error")
def test_arrays_in_their_layouts(data):
    np.testing.assert_array_equal(read(data).points, POINTS)


def test_npz_with_quads():
    np.testing.assert_array_equal(read(npz(v=BOX, f=QUADS)).faces, TRIANGLES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (npy(POINTS.astype(object)), "never loaded"),
        (npy(np.array({"points": POINTS})), "never loaded"),
        (npy(POINTS + 1j), "complex"),
        (npy(POINTS[:, :2]), r"\(40, 2\)"),
        (npy(np.stack([POINTS, POINTS])), "one cloud at a time"),
        (npy(POINTS) * 2, "more data"),
        (npz(a=POINTS, b=POINTS), "not clear which"),
        (npz(points=BOX, faces=TRIANGLES + 0.5), "whole numbers"),
    ],
    ids=range(8),
)
def test_array_faults(data, message):
    with pytest.raises(InputError, match=message):
        read(data)
