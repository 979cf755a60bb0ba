"""STEP and IGES."""

import sys
import textwrap

import numpy as np
import pytest
from writers import BOX, QUADS, area, step, volume

from anypose.model.assemblies import components
from anypose.model.errors import InputError, UnknownFormatError
from anypose.model.formats import read

pytest.importorskip("cascadio")


def test_step_is_in_metres(capfd):
    shape = read(step(BOX, QUADS), units="in")
    assert (shape.format, shape.units) == ("step", "m")
    np.testing.assert_allclose(np.unique(shape.points, axis=0), BOX / 1000, rtol=1e-6)
    assert volume(shape) == pytest.approx(13.5e-9)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"END-ISO-10303-21;", b"", "cut off"),
        (b"=EDGE_LOOP", b"000=EDGE_LOOP", "5 of the STEP's 6 faces"),
        (b"DATA;", b"DATA;#900=document_file\n('a.stp','',$,#1,'',$);", "external files"),
        (b"HEADER;", b"", "no solid"),
    ],
)
def test_step_faults(old, new, message, capfd):
    with pytest.raises(InputError, match=message):
        read(step(BOX, QUADS).replace(old, new, 1))
    assert capfd.readouterr() == ("", "")


def test_step_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(UnknownFormatError, match=r"anypose\[step\]"):
        read(step(BOX, QUADS))


DRAWING = b"#900=DOCUMENT_TYPE('drawing');#901=DOCUMENT_FILE('%b','',$,#900,'',$);"
USE = b"#902=NEXT_ASSEMBLY_USAGE_OCCURRENCE('','','',#903,#904,$);"


def with_entities(entities):
    return step(BOX, QUADS).replace(b"DATA;", b"DATA;" + entities)


@pytest.mark.parametrize("name", [b"plate.pdf", b"plate (rev. B).DWG", b"plate.SLDPRT"])
def test_step_that_names_a_document_is_whole(name):
    assert volume(read(with_entities(DRAWING % name))) == pytest.approx(13.5e-9)


def test_step_whose_product_has_documents_is_whole():
    data = with_entities(b"#900=DOCUMENT_TYPE('');#901=DOCUMENT('a','a.pdf','a.pdf',#900);")
    head, _, tail = data.partition(b"=PRODUCT_DEFINITION(")
    tail = tail.replace(b");", b",(#901));", 1)
    data = head + b"=PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS(" + tail
    assert volume(read(data)) == pytest.approx(13.5e-9)
    with pytest.raises(InputError, match="external files"):
        read(data.replace(b"a.pdf", b"a.step"))


def test_step_assembly_whose_parts_are_other_files():
    with pytest.raises(InputError, match="external files"):
        read(with_entities(DRAWING % b"bolt.CATPart" + USE))


def patch(corners, kind=128):
    """A flat B-spline surface."""
    knots = [0.0, 0.0, 1.0, 1.0] * 2
    return [
        kind,
        1,
        1,
        1,
        1,
        0,
        0,
        1,
        0,
        0,
        *knots,
        *[1.0] * 4,
        *corners.ravel(),
        0.0,
        1.0,
        0.0,
        1.0,
    ]


SHEET = np.array([[0.0, 0, 0], [3, 0, 0], [0, 2, 0], [3, 2, 0]])


def iges(*entities, unit="2,2HMM"):
    """Each entity is its parameters, and is pointed to as 1, 3, 5 and so on."""
    directory, parameters = [], []
    for at, entity in enumerate(entities):
        rows = textwrap.wrap(", ".join(map(str, entity)) + ";", 64)
        form = {402: 7, 406: 15}.get(entity[0], 0)
        directory += [
            (entity[0], len(parameters) + 1, *[0] * 7),
            (entity[0], 0, 0, len(rows), form),
        ]
        parameters += [f"{row:<64}{2 * at + 1:>8}" for row in rows]
    sections = {
        "S": [""],
        "G": [
            f",,1Ha,1Ha,1Ha,1Ha,32,38,6,308,15,1Ha,1.,{unit},1,1.,",
            "15H20240101.000000,1.E-06,10.,1Ha,1Ha,11,0;",
        ],
        "D": ["".join(f"{field:>8}" for field in row) for row in directory],
        "P": parameters,
        "T": [f"S      1G      2D{len(directory):>7}P{len(parameters):>7}"],
    }
    return "".join(
        f"{row:<72}{letter}{number:>7}\n"
        for letter, rows in sections.items()
        for number, row in enumerate(rows, 1)
    ).encode()


@pytest.mark.parametrize(("unit", "metres"), [("2,2HMM", 0.001), ("1,4HINCH", 0.0254)])
def test_iges_is_in_metres(unit, metres, capfd):
    shape = read(iges(patch(SHEET), unit=unit).replace(b"\n", b"\r\n"))
    assert (shape.format, shape.units) == ("iges", "m")
    assert area(shape) == pytest.approx(6 * metres**2)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (iges(patch(SHEET))[:-81], "cut off"),
        (iges(patch(SHEET, 416)), "external"),
        (iges(patch(SHEET, 110)), "no solid"),
    ],
    ids=range(3),
)
def test_iges_faults(data, message):
    with pytest.raises(InputError, match=message):
        read(data, name="a.igs")


def test_iges_subfigures_and_groups_are_named_components():
    sides = [patch(box[[a, b, d, c]]) for box in (BOX, BOX * 2 + 40) for a, b, c, d in QUADS]
    block = [308, 0, "5Ha,b;c", 6, *range(1, 13, 2)]
    placed = [[408, 25, x, 0.0, 0.0, 1.0] for x in (0.0, 1.5, 9.0)]
    group, name = [402, 6, *range(13, 25, 2), 0, 1, 35], [406, 1, "4Hbase"]
    bill = components(iges(*sides, block, *placed, group, name))["components"]
    assert [(each["name"], each["count"]) for each in bill] == [("a,b;c", 3), ("base", 1)]
