"""Text tables as people save them."""

import numpy as np
import pytest
from writers import cloud

from anypose.model.errors import InputError
from anypose.model.formats import read

POINTS = cloud(30)
LARGE = POINTS * 64 + 0.5


def table(row, head="", foot="", points=POINTS):
    rows = (row.format(x=x, y=y, z=z, i=i) for i, (x, y, z) in enumerate(points))
    return head + "".join(f"{row}\n" for row in rows) + foot


def edit(text, line, new):
    rows = text.splitlines(keepends=True)
    rows[line] = new + "\n"
    return "".join(rows)


def parse(text):
    return read(text if isinstance(text, bytes) else text.encode(), format="txt")


XYZ, CSV = table("{x} {y} {z}"), table("{x},{y},{z}", "x,y,z\n")

ORDINARY = {
    "pipes": table("{x} | {y} | {z}"),
    "comma and space": table("{x}, {y}, {z}"),
    "padded": table("{x:12.4f}{y:12.4f}{z:12.4f}"),
    "zero padded": table("{x:010.4f},{y:010.4f},{z:010.4f}"),
    "signs and exponents": table("{x:+.8E} {y:+.8E} {z:+.8E}"),
    "fortran": table("{x:.8E} {y:.8E} {z:.8E}").replace("E", "D"),
    "unicode minus": XYZ.replace("-", "\u2212"),
    "tabs and spaces": table("{x} {y} {z}\t255\t0\t0"),
    "padding tabs": XYZ.replace(" -", "\t\t-").replace(" ", "\t"),
    "colours in one cell": table("{x} {y} {z} 255,0,0,1"),
    "decimal commas, spaces": XYZ.replace(".", ","),
    "decimal commas, spaces, normals": table("{x} {y} {z} 0.5 0.5 0.7").replace(".", ","),
    "decimal commas, tabs": table("{x}\t{y}\t{z}").replace(".", ","),
    "decimal commas, semicolons": table("{x:g};{y:g};{z:g};0.5;0.25").replace(".", ","),
    "decimal commas, quoted": table('"{x}","{y}","{z}"', "x,y,z\n").replace(".", ","),
    "trailing separator": table("{x};{y};{z};", "x;y;z;\n", ";;;\n;;;\n"),
    "trailing separator, rows only": table("{x},{y},{z},", "x,y,z\n"),
    "trailing separator, header only": table("{x},{y},{z}", "x,y,z,\n"),
    "leading empty column": table(",{x},{y},{z}", ",,,\n,X,Y,Z\n"),
    "reordered": table("{z},7,{x},{y}", '"Z","Red","X","Y"\n'),
    "normals first": table("0 0 1 {x} {y} {z}", "nx ny nz x y z\n"),
    "numpy header": table("{i},{z},{y},{x}", "# id z y x\n"),
    "columns comment": table("{i} {x} {y} {z}", "# columns: id x y z\n# more words\n"),
    "cloudcompare": table("{x} {y} {z} 3", "//X Y Z Scalar field\n30\n"),
    "header of fewer names": table("{z} {y} {x} 1 2 3", "z y x\n"),
    "paraview": table(
        "0,0,1,{x},{y},{z}", "Normals:0,Normals:1,Normals:2,Points:0,Points:1,Points:2\n"
    ),
    "prefixed": table("1,2,3,{x},{y},{z}", "vel_x,vel_y,vel_z,pos_x,pos_y,pos_z\n"),
    "suffixed": table("{i};{x};{y};{z}", "No;X coordinate;Y coordinate;Z coordinate\n"),
    "survey": table("{i},{y},{x},{z},tree", "Point,Northing,Easting,Elevation,Description\n"),
    "x beside longitude": table("8.1,47.2,{x},{y},{z}", "lon,lat,x,y,z\n"),
    "pandas": table("{x},{y},{z}", "0,1,2\n"),
    "pandas with index": table("{i},{x},{y},{z}", ",0,1,2\n"),
    "pandas with names": table("{i},{x},{y},{z}", ",x,y,z\n"),
    "r": table('"{i}" {x} {y} {z}', '"x" "y" "z"\n'),
    "numbered column": table("{i},{x},{y},{z}", "#,X,Y,Z\n"),
    "other names": table("{x},{y},{z}", "V1,V2,V3\n"),
    "labels": table("P{i} {x} {y} {z}", "30\nA title\n# 1 2 3\n"),
    "number and label": table("{i},peg,{x},{y},{z}"),
    "notes": edit(table("{x} {y} {z} oak tree"), 3, "{} {} {}".format(*POINTS[3])),
    "quoted notes": table('"a, ""b""",{x},{y},{z}', "note,x,y,z\n").replace("a,", "a\n1,2,3", 2),
    "units below a reordered header": table("{z},{y},{x}", "z,y,x\nm,m,m\n"),
    "numbered names": table("{x},{y},{z},1,2,3", "V1,V2,V3,V4,V5,V6\n"),
    "padded title": table("{x},{y},{z},1,2,3", "North wall,,,,,\n"),
    "title of as many words": table("{x} {y} {z} 1", "North wall second scan\n"),
    "stray quote": table('{x},{y},{z},12" pipe', "x,y,z,note\n"),
    "sparse further column": edit(
        table("{x},{y},{z},7", "x,y,z,i\n"), 4, "{},{},{}".format(*POINTS[3])
    ),
    "titles": "Scan of 3 May 2024\n\nOperator: J. Doe, site 4\n" + XYZ,
    "title naming axes": "Export of x y z in the local frame\n" + XYZ,
    "metadata": "Origin,0,0,0\nDate,2024-05-03\n\n" + CSV,
    "many titles": "# a remark\n" * 900 + CSV,
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "comments": edit(XYZ, 5, "{} {} {} # 1 2\n// a remark\n% 4 5 6".format(*POINTS[5])),
    "fence": f"```csv\n{CSV}```\n",
    "footer": XYZ + "\nTotal points: 30\nEND\n",
    "joined files": table("{x},{y},{z}", "x,y,z\n", points=POINTS[:9])
    + table("{x},{y},{z}", "x,y,z\n", points=POINTS[9:]),
    "several scans": table("{x} {y} {z} -900 1 2 3", "9\n", points=POINTS[:9])
    + table("{x} {y} {z} -900 1 2 3", "21\n", points=POINTS[9:]),
    "totals": table("{i},{x},{y},{z}", "id,x,y,z\n", "Total,1,2,3\n,,,\nMean:,4,5,6\n"),
    "dashes for units": table("{x},{y},{z}", "x,y,z\n-,-,-\n"),
    "ditto marks": table('{x},{y},{z},"', "x,y,z,note\n"),
    "count above header": "30\n" + CSV,
    "windows-1252": table("{i};{x};{y};{z}", "Nr;Rechtswert;Hochwert;Höhe\n").encode("cp1252"),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_table(name):
    shape = parse(ORDINARY[name])
    np.testing.assert_array_equal(shape.points, POINTS)
    assert shape.dropped_points == 0


@pytest.mark.parametrize("marks", [",.", ".,", "\u00a0,", "'."])
@pytest.mark.parametrize("row", ["{x:,};{y:,};{z:,}", '"{x:,}"\t"{y:,}"\t"{z:,}"'])
def test_thousands(marks, row):
    points = np.vstack([LARGE, [1234, 5, 1_234_567]])
    text = table(row, points=LARGE) + row.format(x=1234, y=5, z=1_234_567)
    np.testing.assert_array_equal(parse(text.translate(str.maketrans(",.", marks))).points, points)


def test_spaces_between_thousands_and_three_decimals():
    assert parse("1 478,525;0,002;12,500\n" * 4).points[0].tolist() == [1478.525, 0.002, 12.5]


def test_three_decimals_after_a_comma_throughout():
    assert parse("1,250\t12,500\t3,000\n" * 4).points[0].tolist() == [1.25, 12.5, 3]


def test_a_table_that_is_mostly_empty():
    gap = ",,,0\n" * 2000
    shape = parse("x,y,z,i\n" + gap + table("{x},{y},{z},1") + gap * 3)
    np.testing.assert_array_equal(shape.points, POINTS)
    assert shape.dropped_points == 8000


def test_whole_numbers_with_colours():
    points = (POINTS * 16).astype(int)
    np.testing.assert_array_equal(
        parse(table("{x},{y},{z},0,128,255", points=points)).points, points
    )


@pytest.mark.parametrize(
    "cell", ["", "NaN", "n/a", "#N/A", "#DIV/0!", "-nan(ind)", "-1.#IND", "Inf"]
)
@pytest.mark.parametrize("line", [1, 9, 30])
def test_a_missing_value_drops_its_point(cell, line):
    shape = parse(edit(CSV, line, f"{cell},1.5,2.5"))
    np.testing.assert_array_equal(shape.points, np.delete(POINTS, line - 1, axis=0))
    assert shape.dropped_points == 1


@pytest.mark.parametrize(
    ("head", "unit"),
    [
        ("X (mm) Y (mm) Z (mm)\n", "mm"),
        ("x_m y_m z_m\n", "m"),
        ("x y z\n[in] [in] [in]\n", "in"),
        ("# Units: feet\n", "ft"),
        ("x y z\n", None),
    ],
)
def test_units(head, unit):
    shape = parse(head + XYZ)
    assert (shape.units, len(shape.points)) == (unit, 30)


REFUSED = {
    "Line 5 .*'about 3'": edit(CSV, 4, "about 3,1,2"),
    "Line 2 .*'about 3'": edit(CSV, 1, "about 3,1,2"),
    "Line 1 .*'3q'": edit(XYZ, 0, "1 2 3q"),
    "Line 7 .*is text among": edit(XYZ, 6, "lost in transfer"),
    "Line 31 .*2 values": XYZ + "1.5 2",
    "Line 4 .*5 values": edit(table("{x} {y} {z} 1 2 3"), 3, "1.5 2.5 1 2 3"),
    "Line 3 .*4 values": edit(CSV, 2, "1,234.5,6,7"),
    "declares 31 points": "31\n" + XYZ,
    "more data than the 29": "29\n" + XYZ,
    "Commas seem both": CSV.replace(".", ","),
    "semicolons or with decimal points": table("{x},{y},{z}").replace(".", ","),
    "fractions or thousands": "1,234\t987\t12\n" * 5,
    "such as 1.234": "1.234;987;12\n" * 5,
    "which mark is decimal": XYZ + "1,5 2,5 3,5\n",
    "could be x or the points' numbers": table("{i} {x} {y} {z}", points=(POINTS * 16).astype(int)),
    "which of '0 .* are x": table("{i} {x} {y} {z}"),
    "which of '7 0 .* are x": table("7 {i} {x} {y} {z} 1 2 3"),
    "does not name all": table("{x},{y},{z}", "x,y,intensity\n"),
    r"header \(time, a, b, c\)": table("0.5,{x},{y},{z}", "time,a,b,c\n"),
    r"header \(t, a, b, c\)": table("0.5 {x} {y} {z}", "t a b c\n"),
    "5 names": table("0.5 {x} {y} {z}", "time stamp x y z\n"),
    "twice": table("{x},{y},{z},{x}", "x,y,z,x\n"),
    "several sets": table("{x},{y},{z},{x},{y},{z}", "x1,y1,z1,x2,y2,z2\n"),
    "different units": "x(m) y(m) z(ft)\n" + XYZ,
    "longitude and latitude": table("{x},{y},{z}", "Latitude,Longitude,Altitude\n"),
    "no rows of three": table("{x},{y}", "x,y\n"),
    "no finite points": table("{x},{y},,5,6", "x,y,z,a,b\n"),
    "Remove the totals": CSV + "{},{},{}\n".format(*POINTS.sum(axis=0)),
    r"which of '\[": table("[{x},{y},{z},1,2,3]"),
    "which of .*m 1 2 3": table("{x} {y} {z}m 1 2 3"),
    "which of .*  1 2 3": table("{x},{y},,1,2,3"),
    "Esri raster": "ncols 3\nnrows 30\ncellsize 1\n" + XYZ,
    "unnamed columns": ("1.5 " * 100 + "\n") * 3,
    "byte-order mark": XYZ.encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_table_is_refused_with_the_cause(message):
    with pytest.raises(InputError, match=message):
        parse(REFUSED[message])
