import numpy as np
import pytest
from writers import BOX, CUBE, QUADS, TRIANGLES, area, collada, collada_source, lines, volume

from anypose.model.errors import InputError, LimitError
from anypose.model.formats import read

MESH = '<instance_geometry url="#mesh"/>'
VERTEX = '<input semantic="VERTEX" source="#vertices" offset="0"/>'


def group(tag, lists):
    return f"<{tag}>{VERTEX}{''.join(f'<p>{lines([each])}</p>' for each in lists)}</{tag}>"


@pytest.mark.parametrize(
    "faces",
    [
        QUADS,
        group("triangles", [TRIANGLES.ravel()]),
        group("polygons", QUADS) + group("lines", [[0, 7]]),
        group("trifans", QUADS),
        group("tristrips", [[a, b, d, c] for a, b, c, d in QUADS]),
    ],
    ids=range(5),
)
def test_every_kind_of_face(faces):
    shape = read(collada(BOX, faces))
    assert (len(shape.faces), volume(shape)) == (12, pytest.approx(13.5))


def test_a_concave_polygon():
    corners = [[2, 0, 0], [2, 1, 0], [1, 1, 0], [1, 2, 0], [0, 2, 0], [0, 0, 0]]
    assert area(read(collada(corners, [range(6)]))) == 3


def test_nodes_apply_their_steps_in_order_and_share_a_component():
    library = f'<library_nodes><node id="peg" name="Peg"><scale>1 2 3</scale>{MESH}</node>'
    peg = '<instance_node url="#peg"/>'
    nodes = f"<node><translate>10 0 0</translate><rotate>0 0 1 90</rotate>{peg}</node>"
    nodes += f"<node><matrix>1 0 0 0 0 1 0 5 0 0 1 0 0 0 0 1</matrix>{peg}</node>"
    shape = read(collada(CUBE, QUADS, nodes, library + "</library_nodes>"))
    x, y, z = (CUBE * [1, 2, 3]).T
    expected = np.hstack([[10 - y, x, z], [x, y + 5, z]]).T
    np.testing.assert_allclose(shape.points, expected, atol=1e-12)
    assert [(each.name, len(each.transforms)) for each in shape.components] == [("Peg", 2)]


@pytest.mark.parametrize(("metres", "unit", "scale"), [("0,0254", "in", 1), ("0.1", "m", 0.1)])
def test_units(metres, unit, scale):
    shape = read(collada(BOX, QUADS, more=f'<asset><unit meter="{metres}"/></asset>'))
    np.testing.assert_allclose(shape.points, BOX * scale)
    assert shape.units == unit


def test_a_skin_follows_its_joints_and_not_its_node():
    inputs = '<input semantic="JOINT" source="#names" offset="0"/>'
    controller = (
        '<library_controllers><controller id="skin"><skin source="#mesh">'
        f"<bind_shape_matrix>{lines(np.diag([2, 2, 2, 1]))}</bind_shape_matrix>"
        '<source id="names"><Name_array>hip knee</Name_array></source>'
        f"{collada_source('binds', [np.eye(4)] * 2, 16)}{collada_source('weights', [0.75, 0.25])}"
        f'<joints>{inputs}<input semantic="INV_BIND_MATRIX" source="#binds"/></joints>'
        f'<vertex_weights>{inputs}<input semantic="WEIGHT" source="#weights" offset="1"/>'
        f"<vcount>{'2 ' * 8}</vcount><v>{'0 0 1 1 ' * 8}</v></vertex_weights>"
        "</skin></controller></library_controllers>"
    )
    nodes = (
        '<node id="root" sid="hip"><translate>1 0 0</translate>'
        '<node sid="knee"><translate>0 4 0</translate></node></node><node><scale>9 9 9</scale>'
        '<instance_controller url="#skin"><skeleton>#root</skeleton></instance_controller></node>'
    )
    shape = read(collada(CUBE, QUADS, nodes, controller))
    np.testing.assert_allclose(shape.points, 2 * CUBE + [1, 1, 0])


def test_a_morph_takes_its_default_weights():
    more = (
        f'<library_geometries><geometry id="wide"><mesh>{collada_source("far", 3 * CUBE, 3)}'
        '<vertices><input semantic="POSITION" source="#far"/></vertices></mesh></geometry>'
        '</library_geometries><library_controllers><controller id="morph"><morph source="#mesh">'
        f'<source id="to"><IDREF_array>wide</IDREF_array></source>{collada_source("by", [0.5])}'
        '<targets><input semantic="MORPH_TARGET" source="#to"/>'
        '<input semantic="MORPH_WEIGHT" source="#by"/></targets>'
        "</morph></controller></library_controllers>"
    )
    shape = read(collada(CUBE, QUADS, '<node><instance_controller url="#morph"/></node>', more))
    np.testing.assert_allclose(shape.points, 2 * CUBE)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (collada(BOX, QUADS).replace(b'"#mesh"', b'"other.dae#mesh"'), "as one file"),
        (collada(BOX, QUADS).replace(b"<vcount>4", b"<vcount>3"), "do not add up"),
        (collada(BOX, QUADS).replace(b"?>", b'?><!DOCTYPE a [<!ENTITY b "c">]>'), "entities"),
        (collada(BOX, f"<polygons>{VERTEX}<ph/></polygons>"), "holes"),
        (collada(BOX, QUADS, f'<node id="a">{MESH}<instance_node url="#a"/></node>'), "itself"),
        (collada(BOX[:7], QUADS), "vertex"),
    ],
    ids=range(6),
)
def test_faults(data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_instances_of_instances_meet_the_limit():
    twice = '<node id="n{}">' + '<instance_node url="#n{}"/>' * 2 + "</node>"
    nodes = "".join(twice.format(i, i + 1, i + 1) for i in range(40))
    with pytest.raises(LimitError, match="instances"):
        read(collada(BOX, QUADS, f'{nodes}<node id="n40">{MESH}</node>'))
