from pathlib import Path

import pytest

from anypose.model.errors import InputError
from anypose.service.cli.sheets import read_sheet

FILES = {id: Path("/parts", id) for id in ("a/Clip.stl", "b/Clip.stl", "Düse.stl", "nut.step")}
EXPECTED = {
    "a/Clip.stl": {"mass": 1.5, "code": "007", "note": "left, long"},
    "Düse.stl": {"mass": 1200, "code": "120", "note": None},
}
PLAIN = 'file,mass,code,note\na/Clip.stl,1.5,007,"left, long"\nDüse.stl,1200,120,\n'


@pytest.fixture
def read(tmp_path):
    def read(content, saved_as="utf-8", **options):
        (tmp_path / "m.csv").write_bytes(content.encode(saved_as))
        return read_sheet(tmp_path / "m.csv", FILES, **options)

    return read


@pytest.mark.parametrize(
    ("content", "saved_as"),
    [
        (PLAIN, "utf-8"),
        (PLAIN.replace("\n", "\r\n"), "utf-8-sig"),
        (PLAIN.replace("\n", "\r"), "utf-16"),
        ("Parts list,,\n\n" + PLAIN + ",,,\n\n", "utf-8"),
        (
            "sep=;\nFile Name;mass;code;note;\n.\\a\\Clip.stl;1,50;007;left, long;\n"
            "du\u0308se;1.200;120",
            "utf-8",
        ),
        (
            "mass\tcode\tnote\tpath\n 1.5 \t007\tleft, long\tparts/a/clip.STL\n"
            "1,200\t120\t\t/parts/Düse.stl",
            "utf-16",
        ),
    ],
)
def test_the_ways_that_people_save_a_sheet_give_the_same_fields(read, content, saved_as):
    sheet = read(content, saved_as)
    assert (sheet.fields, sheet.doubts) == (EXPECTED, [])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,mass\nClip.stl,1", "a/Clip.stl or b/Clip.stl"),
        ("file;mass\nnut;1,200", "Line 2: '1,200'"),
        ("file;mass\nnut;1.5\nDüse;2,5", "--decimal"),
        ("file,mass\nnut,1,5", "under no heading"),
        ("file,mass\nnut,1\nnut.step,2", "second, different row"),
        ("file,mass,mass\nnut,1,2", "Two columns"),
        ('file,note\nnut,"open\nDüse,x', "quote"),
        ("file,mass\nbolt,1", "names one of the files"),
        ("nut,1\nDüse,2", "headed `file`"),
        ("", "headed `file`"),
    ],
)
def test_what_is_ambiguous_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    with pytest.raises(InputError, match="--encoding"):
        read(PLAIN, "cp1252")
    assert read(PLAIN, "cp1252", encoding="cp1252").fields == EXPECTED
    sheet = read("file;mass;rev\nnut;1,200;1,10", decimal=",", text=["rev"])
    assert sheet.fields == {"nut.step": {"mass": 1.2, "rev": "1,10"}}


def test_a_sheet_leaves_the_fields_that_it_has_no_column_for(read):
    sheet = read("id,file,sold,note\n12E3,nut,TRUE,\n5,bolt,FALSE,x")
    stored = {"note": "old", "owner": None}
    assert sheet.over("nut.step", stored) == {"id": "12E3", "sold": True, "owner": None}
    assert sheet.over("Düse.stl", stored) == stored
    assert sheet.doubts == ["line 3: no file is named 'bolt'"]


def test_text_among_numbers_is_kept_and_told(read):
    sheet = read("file,mass\nnut,2\nDüse,(12.5)")
    assert sheet.fields["Düse.stl"] == {"mass": "(12.5)"}
    assert sheet.doubts == ["line 3: '(12.5)' stays text, among the numbers of 'mass'"]


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("rev", "1.1 1.10", ["1.1", "1.10"]),
        ("CadVersion", "1.10 2", ["1.10", "2"]),
        ("rev", "2 1.5", [2, 1.5]),
        ("x", "+4930123 12", ["+4930123", "12"]),
        ("part no.", "12E-3 7", ["12E-3", "7"]),
        ("x", "1.50 2.25", [1.5, 2.25]),
        ("x", "1.2E-03 1e-05", [0.0012, 1e-5]),
        ("x", "+0.1 -0.2", [0.1, -0.2]),
        ("x", "1.1 1.10", "equal '1.1'"),
        ("x", "2 2.0", "equal '2'"),
        ("x", "1.10 1.2", "become 1.1"),
        ("x", "12E-3 1", "become 0.012"),
        ("x", "+49 1", "become 49"),
        ("x", "1.200 850", "decimal mark"),
        ("x", "1.234 850", "decimal mark"),
    ],
)
def test_no_cell_loses_what_was_typed(read, heading, cells, expected):
    content = "file,{}\nnut,{}\nDüse,{}".format(heading, *cells.split())

    def values(**options):
        return [fields[heading] for fields in read(content, **options).fields.values()]

    if isinstance(expected, list):
        assert values() == expected
        return
    with pytest.raises(InputError, match=expected):
        values()
    assert values(text=[heading]) == cells.split()
    assert values(number=[heading], decimal=".") == [*map(float, cells.split())]
