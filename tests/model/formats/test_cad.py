"""STEP and IGES."""

import sys

import numpy as np
import pytest
from writers import BOX, QUADS, area, step, volume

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


def iges(unit="2,2HMM", entity=128):
    """A flat B-spline patch of 3 by 2."""
    settings = f",,1Ha,1Ha,1Ha,1Ha,32,38,6,308,15,1Ha,1.,{unit},1,1.,"
    knots, corners = "0.,0.,1.,1.," * 2, "0.,0.,0.,3.,0.,0.,0.,2.,0.,3.,2.,0.,"
    parameters = [f"{entity},1,1,1,1,0,0,1,0,0,{knots}", f"1.,1.,1.,1.,{corners}", "0.,1.,0.,1.;"]
    directory = [(entity, 1, 0, 0, 0, 0, 0, 0, "00000000"), (entity, 0, 0, 3, 0, "", "", "", 0)]
    sections = {
        "S": [""],
        "G": [settings, "15H20240101.000000,1.E-06,10.,1Ha,1Ha,11,0;"],
        "D": ["".join(f"{field:>8}" for field in row) for row in directory],
        "P": [f"{row:<64}{1:>8}" for row in parameters],
        "T": ["S      1G      2D      2P      3"],
    }
    return "".join(
        f"{row:<72}{letter}{number:>7}\n"
        for letter, rows in sections.items()
        for number, row in enumerate(rows, 1)
    ).encode()


@pytest.mark.parametrize(("unit", "metres"), [("2,2HMM", 0.001), ("1,4HINCH", 0.0254)])
def test_iges_is_in_metres(unit, metres, capfd):
    shape = read(iges(unit).replace(b"\n", b"\r\n"))
    assert (shape.format, shape.units) == ("iges", "m")
    assert area(shape) == pytest.approx(6 * metres**2)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("data", "message"),
    [(iges()[:-81], "cut off"), (iges(entity=416), "external"), (iges(entity=110), "no solid")],
    ids=range(3),
)
def test_iges_faults(data, message):
    with pytest.raises(InputError, match=message):
        read(data, name="a.igs")
