"""glTF, 3MF and STEP."""

import io
import sys
import zipfile

import DracoPy
import numpy as np
import pytest
from writers import (
    BOX,
    CUBE,
    QUADS,
    TRIANGLES,
    Gltf,
    area,
    mesh_object,
    model_xml,
    package,
    step,
    volume,
)

from anypose.model.errors import InputError, LimitError, UnknownFormatError
from anypose.model.formats import read
from anypose.model.limits import Limits

QUARTER_TURN = [0, 0, 0.5**0.5, 0.5**0.5]
CUBE_OBJECT = mesh_object(CUBE, TRIANGLES)


def test_nested_transforms_in_double_precision():
    file = Gltf(BOX, TRIANGLES)
    matrix = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 5_648_349.001, 0, 0, 1]
    file.tree["nodes"] = [
        {"matrix": matrix, "children": [1]},
        {"mesh": 0, "rotation": QUARTER_TURN, "scale": [2, 1, 1], "translation": [0, 0, 1]},
        {"mesh": 0},  # in no scene
    ]
    x, y, z = BOX.T
    expected = np.stack([5_648_349.001 - y, 2 * x, z + 1], axis=1)
    np.testing.assert_allclose(read(file.glb()).points, expected, rtol=0, atol=1e-8)


def test_a_mirrored_instance_still_faces_outwards():
    file = Gltf(CUBE, TRIANGLES)
    file.tree["nodes"] = [{"mesh": 0, "children": [1]}, {"mesh": 0, "scale": [-2, 1, 1]}]
    assert volume(read(file.glb())) == pytest.approx(3)


def test_gpu_instances():
    file = Gltf(CUBE, TRIANGLES)
    attributes = {"TRANSLATION": file.accessor([[0, 0, 0], [5, 0, 0], [0, 7, 0]], "<f4")}
    file.tree["nodes"][0] |= {"extensions": {"EXT_mesh_gpu_instancing": {"attributes": attributes}}}
    file.tree["nodes"][0]["scale"] = [2, 2, 2]
    assert read(file.glb()).points.max(axis=0).tolist() == [12, 16, 2]
    with pytest.raises(LimitError, match="instances"):
        read(file.glb(), limits=Limits(max_instances=2))


def test_quantised_and_interleaved_positions():
    file = Gltf(CUBE, TRIANGLES)
    padded = np.pad(CUBE * 65535 - 32768, ((0, 0), (0, 1)))
    file.primitive["attributes"]["POSITION"] = file.accessor(
        padded, "<i2", normalized=True, type="VEC3"
    )
    file.tree["bufferViews"][-1]["byteStride"] = 8
    np.testing.assert_array_equal(read(file.glb()).points, CUBE * 2 - 1)


def test_sparse_positions_and_morph_weights():
    file = Gltf(CUBE, TRIANGLES)
    file.tree["accessors"][0]["sparse"] = {
        "count": 1,
        "indices": {"bufferView": file.view(b"\x07"), "componentType": 5121},
        "values": {"bufferView": file.view(np.array([2, 3, 4], "<f4").tobytes())},
    }
    assert read(file.text()).points[7].tolist() == [2, 3, 4]
    file.primitive["targets"] = [{"POSITION": file.accessor(CUBE, "<f4")}]
    file.tree["meshes"][0]["weights"] = [0.5]
    assert read(file.text()).points[7].tolist() == [2.5, 3.5, 4.5]


def test_draco():
    file = Gltf(BOX, TRIANGLES)
    packed = DracoPy.encode(BOX.astype(np.float32), TRIANGLES, quantization_bits=20)
    extension = {"bufferView": file.view(packed), "attributes": {"POSITION": 0}}
    file.primitive["extensions"] = {"KHR_draco_mesh_compression": extension}
    file.tree["extensionsRequired"] = ["KHR_draco_mesh_compression", "KHR_materials_unlit"]
    for accessor in file.tree["accessors"]:
        del accessor["bufferView"]
    assert volume(read(file.glb())) == pytest.approx(13.5, rel=1e-4)


@pytest.mark.parametrize(("mode", "corners"), [(5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])])
def test_strips_and_fans(mode, corners):
    file = Gltf(CUBE + 1, corners)
    file.primitive["mode"] = mode
    shape = read(file.glb())
    assert (area(shape), volume(shape)) == pytest.approx((1, -1 / 3))


def test_gltf_that_cannot_be_read(tmp_path):
    file = Gltf(CUBE, TRIANGLES)
    (tmp_path / "a.bin").write_bytes(file.binary)
    with pytest.raises(InputError, match="external buffer"):
        read(file.text(str(tmp_path / "a.bin")))
    file.tree["accessors"][0]["count"] = 9
    with pytest.raises(InputError, match="declares 9"):
        read(file.glb())
    file.tree["nodes"][0]["children"] = [0]
    with pytest.raises(InputError, match="contains itself"):
        read(file.glb())
    file.tree["extensionsRequired"] = ["EXT_unheard_of"]
    with pytest.raises(InputError, match="EXT_unheard_of"):
        read(file.glb())


def test_positions_without_data_are_not_zeros():
    file = Gltf(CUBE, TRIANGLES)
    del file.tree["accessors"][0]["bufferView"]
    with pytest.raises(InputError, match="no data"):
        read(file.glb())


def test_a_scene_that_doubles_at_every_level():
    file = Gltf(CUBE, TRIANGLES)
    file.tree["nodes"] = [*({"children": [i + 1, i + 1]} for i in range(60)), {"mesh": 0}]
    with pytest.raises(LimitError):
        read(file.glb())


def test_3mf_components_across_parts():
    component = (
        '<component p:path="/3D/Part.model" objectid="1" transform="0 1 0 -1 0 0 0 0 1 9 0 0"/>'
    )
    objects = f'<object id="1"><components>{component}</components></object>'
    objects += mesh_object(CUBE * 99, TRIANGLES, 'id="2" type="other"')
    items = '<item objectid="1" transform="2 0 0 0 2 0 0 0 2 0 0 1"/><item objectid="2"/>'
    part = model_xml(mesh_object(BOX, TRIANGLES), "")
    shape = read(package(model_xml(objects, items, 'unit="inch" xmlns:p="p"'), part=part))
    x, y, z = BOX.T
    np.testing.assert_array_equal(shape.points, np.stack([18 - 2 * y, 2 * x, 2 * z + 1], axis=1))
    assert shape.units == "in"


def test_3mf_with_a_prefixed_namespace():
    xml = model_xml(CUBE_OBJECT).replace("<", "<c:").replace("<c:/", "</c:")
    assert area(read(package(xml.replace("xmlns", "xmlns:c")))) == 6


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (model_xml(CUBE_OBJECT, '<item objectid="5"/>'), "object 5"),
        (model_xml(mesh_object(CUBE[:7], TRIANGLES)), "not among"),
        (model_xml(CUBE_OBJECT)[:-40], "cut off"),
        ('<!DOCTYPE m [<!ENTITY a SYSTEM "a.txt">]>' + model_xml(CUBE_OBJECT), "DOCTYPE"),
        (
            model_xml(CUBE_OBJECT, attributes='xmlns:b="a/beamlattice" requiredextensions="b"'),
            "beam",
        ),
    ],
    ids=range(5),
)
def test_3mf_faults(xml, message):
    with pytest.raises(InputError, match=message):
        read(package(xml))


def test_step_is_in_metres(capfd):
    pytest.importorskip("cascadio")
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
    pytest.importorskip("cascadio")
    with pytest.raises(InputError, match=message):
        read(step(BOX, QUADS).replace(old, new, 1))
    assert capfd.readouterr() == ("", "")


def test_step_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(UnknownFormatError, match=r"anypose\[step\]"):
        read(step(BOX, QUADS))


def test_3mf_from_prusaslicer_leaves_out_what_is_not_the_part():
    both = mesh_object(np.vstack([CUBE, CUBE * 9]), np.vstack([TRIANGLES, TRIANGLES + 8]))

    def project(kind):
        volumes = "".join(
            f'<volume firstid="{first}" lastid="{first + 11}">'
            f'<metadata type="volume" key="volume_type" value="{value}"/></volume>'
            for first, value in ((0, "ModelPart"), (12, kind))
        )
        file = io.BytesIO(package(model_xml(both)))
        with zipfile.ZipFile(file, "a") as archive:
            config = f'<config><object id="1">{volumes}</object></config>'
            archive.writestr("Metadata/Slic3r_PE_model.config", config)
        return file.getvalue()

    assert area(read(project("ModelPart"))) == 6 + 6 * 81
    assert area(read(project("ParameterModifier"))) == area(read(project("SupportBlocker"))) == 6
    with pytest.raises(InputError, match="no finite points"):
        read(project("NegativeVolume"))
