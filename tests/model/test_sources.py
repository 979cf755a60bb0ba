import numpy as np
import pytest
import trimesh
from clouds import cloud_of, stl_of
from solids import bolt, bracket, placed, pose

from anypose import model as library
from anypose.model import InputError
from anypose.model.samples import binary_stl, sample_mesh


def test_trimesh_objects_are_shapes(model):
    chair = sample_mesh("chair")
    mesh = trimesh.Trimesh(chair.points, chair.faces, process=False)
    assert model.embed(mesh)["embedding"] == model.embed(chair)["embedding"]
    scene = trimesh.Scene()
    for x in (0, 5):
        scene.add_geometry(
            mesh,
            geom_name=f"chair {x}",
            transform=trimesh.transformations.translation_matrix([x, 0, 0]),
        )
    scene.units = "meters"
    shape = model.embed(scene)["shape"]
    assert (shape["faces"], shape["bbox_max"][0], shape["units"]) == (240, 5.44, "m")
    (component,) = library.components(scene)["components"]
    assert (component["name"], component["count"]) == ("chair 0", 2)
    cloud = cloud_of("table")
    assert model.classify(trimesh.PointCloud(cloud))["predictions"][0]["label"] == "table"
    with pytest.raises(InputError):
        model.embed(trimesh.Scene())


def test_a_batch_is_answered_cloud_by_cloud(model):
    batch = np.stack([cloud_of("chair"), cloud_of("table")])
    assert model.classify(batch) == {"results": [model.classify(cloud) for cloud in batch]}
    assert model.embed(batch) == {"results": [model.embed(cloud) for cloud in batch]}
    batch[1] = 0
    with pytest.raises(InputError, match="cloud 1 of the batch"):
        model.embed(batch)


def test_comparing_and_grouping_need_no_service(tmp_path):
    files = {
        "left.stl": bracket(),
        "right.stl": placed(bracket(), pose(0, -1)),
        "x.stl": bolt(4, 9),
    }
    for name, shape in files.items():
        (tmp_path / name).write_bytes(binary_stl(shape))
    assert library.compare(tmp_path / "right.stl", files["left.stl"])["verdict"] == "mirrored"
    (group,) = library.find_duplicates(tmp_path)
    assert {group["representative"], group["members"][0]["name"]} == {"left.stl", "right.stl"}
    (group,) = library.find_duplicates([stl_of("cup"), stl_of("table"), stl_of("table")])
    assert (group["representative"], group["members"][0]["name"]) == ("1", "2")
