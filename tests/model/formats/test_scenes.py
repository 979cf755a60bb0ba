"""glTF and 3MF."""

import io
import zipfile

import DracoPy
import meshopt
import numpy as np
import pytest
from writers import (
    BOX,
    CUBE,
    TRIANGLES,
    Gltf,
    area,
    mesh_object,
    model_xml,
    package,
    volume,
)

from anypose.model.errors import InputError, LimitError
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


def skinned():
    """The lower half of a cube follows one joint, and the upper half two in equal shares."""
    file = Gltf(CUBE, TRIANGLES)
    weights = np.outer(1 - CUBE[:, 2], [1, 0, 0, 0]) + np.outer(CUBE[:, 2], [0.5, 0.5, 0, 0])
    skinning = {"JOINTS_0": np.tile([0, 1, 0, 0], (8, 1)), "WEIGHTS_0": weights}
    for name, dtype in zip(skinning, ("<i2", "<f4"), strict=True):
        file.primitive["attributes"][name] = file.accessor(skinning[name], dtype)
    inverses = np.tile(np.eye(4), (2, 1, 1))
    inverses[:, 3, 0] = -1  # by columns
    binds = file.accessor(inverses.reshape(2, 16), "<f4", type="MAT4")
    file.tree["skins"] = [{"joints": [2, 3], "inverseBindMatrices": binds}]
    file.tree["nodes"] = [
        {"scale": [2, 2, 2], "children": [1, 2]},
        {"mesh": 0, "skin": 0, "scale": [0.01, 0.01, 0.01]},
        {"children": [3]},
        {"translation": [0, 6, 0]},
    ]
    return file, skinning, 2 * (CUBE - [1, 0, 0] + np.outer(CUBE[:, 2], [0, 3, 0]))


def test_a_skinned_mesh_follows_its_joints_and_not_its_node():
    file, _, expected = skinned()
    np.testing.assert_allclose(read(file.glb()).points, expected)
    file.tree["skins"][0]["joints"] = [2]
    with pytest.raises(InputError, match="joint"):
        read(file.glb())


def test_draco_with_normalised_positions_and_a_skin():
    file, skinning, expected = skinned()
    more = {1: skinning["JOINTS_0"].astype("u1"), 2: (skinning["WEIGHTS_0"] * 254).astype("u1")}
    packed = DracoPy.encode((CUBE * 32767).astype("i2"), TRIANGLES, generic_attributes=more)
    numbers = {"JOINTS_0": 1, "WEIGHTS_0": 2, "POSITION": 3}
    extension = {"bufferView": file.view(packed), "attributes": numbers}
    file.primitive["extensions"] = {"KHR_draco_mesh_compression": extension}
    file.tree["accessors"][0] |= {"componentType": 5122, "normalized": True}
    points = read(file.glb()).points
    np.testing.assert_allclose(np.unique(points, axis=0), np.unique(expected, axis=0))


@pytest.mark.parametrize("extension", ["EXT_meshopt_compression", "KHR_meshopt_compression"])
def test_meshopt(extension):
    file = Gltf(BOX, TRIANGLES)
    arrays = {"ATTRIBUTES": BOX.astype("f4"), "TRIANGLES": TRIANGLES.ravel().astype("u4")}
    for number, (mode, array) in enumerate(arrays.items()):
        packed = file.tree["bufferViews"][file.view(meshopt.encode_gltf_buffer(array, mode))]
        packed |= {"mode": mode, "count": len(array), "byteStride": array[0].nbytes}
        file.tree["bufferViews"][number] |= {"buffer": 1, "extensions": {extension: packed}}
    file.tree["extensionsRequired"] = [extension]
    assert volume(read(file.glb())) == pytest.approx(13.5)
    packed["byteLength"] -= 9
    with pytest.raises(InputError, match="damaged"):
        read(file.glb())
    packed["count"] = 3 << 30
    with pytest.raises(LimitError, match="unpacked"):
        read(file.glb())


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


def project(model, config, member="model_settings", **parts):
    file = io.BytesIO(package(model, **parts))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(f"Metadata/{member}.config", f"<config>{config}</config>")
    return read(file.getvalue())


BLANK, DRILL = CUBE * 4, CUBE * [1, 1, 9] + [1, 1, -2]


def prusa(*volumes, faces=TRIANGLES):
    """From pairs of a kind and a box."""
    corners = np.vstack([faces + 8 * at for at in range(len(volumes))])
    config = "".join(
        f'<volume firstid="{len(faces) * at}" lastid="{len(faces) * (at + 1) - 1}">'
        f'<metadata type="volume" key="volume_type" value="{kind}"/></volume>'
        for at, (kind, _) in enumerate(volumes)
    )
    config = f'<object id="1"><metadata key="name" value="plate"/>{config}</object>'
    model = model_xml(mesh_object(np.vstack([box for _, box in volumes]), corners))
    return project(model, config, "Slic3r_PE_model")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("ModelPart", 73), ("ParameterModifier", 64), ("SupportBlocker", 64), ("NegativeVolume", 60)],
)
def test_prusaslicer_volumes(kind, expected):
    shape = prusa(("ModelPart", BLANK), (kind, DRILL))
    assert (volume(shape), shape.components[0].name) == (pytest.approx(expected), "plate")


def test_a_negative_volume_cuts_those_before_it():
    cut = ("ModelPart", BLANK), ("NegativeVolume", DRILL)
    assert volume(prusa(*cut, ("ModelPart", CUBE + 1))) == pytest.approx(61)
    assert volume(prusa(*cut[::-1])) == pytest.approx(60)
    assert volume(prusa(*cut, faces=TRIANGLES[:, ::-1])) == pytest.approx(60)
    with pytest.raises(InputError, match="not watertight"):
        prusa(*cut, faces=TRIANGLES[1:])


@pytest.mark.parametrize("marked", ['type="other"', 'type="model"'])
@pytest.mark.parametrize(
    ("kind", "expected"), [("negative_part", 60), ("modifier_part", 64), ("support_enforcer", 64)]
)
def test_bambu_studio_parts(marked, kind, expected):
    parts = mesh_object(BLANK, TRIANGLES) + mesh_object(CUBE, TRIANGLES, f'id="2" {marked}')
    objects = (
        '<object id="3"><components><component p:path="/3D/part.model" objectid="1"/>'
        '<component p:path="/3D/part.model" objectid="2" transform="-1 0 0 0 1 0 0 0 9 2 1 -2"/>'
        "</components></object>"
    )
    items = '<item objectid="3"/><item objectid="3" transform="1 0 0 0 1 0 0 0 1 9 0 0"/>'
    config = (
        '<object id="3"><metadata key="name" value="plate"/><part id="1" subtype="normal_part">'
        f'<metadata key="name" value="blank"/></part><part id="2" subtype="{kind}"/></object>'
    )
    shape = project(model_xml(objects, items, 'xmlns:p="p"'), config, part=model_xml(parts, ""))
    assert volume(shape) == pytest.approx(2 * expected)
    assert [(each.name, len(each.transforms)) for each in shape.components] == [("plate", 2)]
