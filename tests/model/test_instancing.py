"""A scene of many instances is measured without being copied."""

import pickle

import numpy as np
import pytest
from solids import bracket, disc, pose

from anypose.model import instancing
from anypose.model.errors import LimitError
from anypose.model.geometry.instanced import InstancedSurface
from anypose.model.geometry.summary import measure
from anypose.model.instancing import Instances, uncopied
from anypose.model.limits import Limits
from anypose.model.shape import Shape


def instances(seed, **limits):
    rng = np.random.default_rng(seed)
    poses = np.array([pose(100 * seed + i, rng.choice([1, 1, -1, 0.5])) for i in range(40)])
    meshes = [(part.points, part.faces) for part in (bracket(), disc())]
    return Instances(meshes, rng.integers(2, size=40), poses, Limits(**limits))


@pytest.mark.parametrize("seed", range(5))
def test_instances_measure_as_their_copies_do(seed):
    surface = InstancedSurface(instances(seed))
    summary, (sample,) = measure(Shape.mesh(*instances(seed).copied(), "glb"), 500, range(3, 4))
    np.testing.assert_allclose(surface.box(), [summary["bbox_min"], summary["bbox_max"]])
    assert (surface.area, surface.size()) == pytest.approx(
        (summary["surface_area"], summary["size"])
    )
    np.testing.assert_allclose(surface.sample(500, 3), sample, atol=1e-9)


def test_copies_are_made_on_first_use_and_within_the_limits(monkeypatch):
    monkeypatch.setattr(instancing, "_MANY_FACES", 0)
    shape = pickle.loads(pickle.dumps(instances(0).shape("glb", "m", ())))
    assert uncopied(shape) and "points" not in vars(shape)
    np.testing.assert_array_equal(shape.faces, instances(0).copied()[1])
    shape = instances(0, max_faces=5000).shape("glb", "m", ())
    with pytest.raises(LimitError, match="faces"):
        len(shape.points)
    with pytest.raises(LimitError, match="faces"):
        instances(0, max_faces=500).shape("glb", "m", ())
