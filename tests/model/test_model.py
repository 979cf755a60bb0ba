"""The shipped bundle, in process."""

from contextlib import suppress

import numpy as np
import pytest
from clouds import blob, cloud_of, lattice, npy_of, reposed, stl_of, turned
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from anypose.model import InputError
from anypose.model.geometry.patches import make_patches
from anypose.model.samples import SAMPLES, sample_mesh
from anypose.model.scenes.depth import Camera, look_at, render
from anypose.model.shape import Shape

AWKWARD = {
    "flat": blob(0) * [1, 1, 0],
    "line": lattice(100, 1, 1),
    "square lattice": lattice(40, 40, 1),
    "cubic lattice": lattice(12, 12, 12),
    "brick lattice": lattice(30, 20, 9),
    "mirrored": np.vstack([blob(1, 700), blob(1, 700) * [-1, 1, 1]]),
    "symmetric about its centre": np.vstack([blob(4, 700), -blob(4, 700)]),
    "repeated": np.repeat(blob(2, 300), 7, axis=0),
    "32 points": blob(3, 32),
    "dense": cloud_of("chair", 100_000),
}


def cosine(model, first, second):
    return np.dot(model.embed(first)["embedding"], model.embed(second)["embedding"])


@pytest.mark.parametrize("name", SAMPLES)
def test_generated_shapes_are_named_in_any_pose(model, name):
    mesh = sample_mesh(name)
    for seed in range(3):
        posed = Shape.mesh(turned(mesh.points, seed) * 1000, mesh.faces, "stl")
        for source in (posed, reposed(cloud_of(name, seed=seed), seed)):
            answer = model.classify(source)
            assert (answer["predictions"][0]["label"], answer["unfamiliar"]) == (name, False)
        assert cosine(model, mesh, posed) > 0.999


@given(st.sampled_from(sorted(SAMPLES)), st.integers(0, 2**31), st.integers(32, 5000))
def test_pose_scale_and_order_do_not_matter(model, name, seed, count):
    points = cloud_of(name, count, seed)
    assert cosine(model, points, reposed(points, seed)) > 0.999


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_clouds_give_one_finite_answer(model, name):
    for seed in range(4):
        assert cosine(model, AWKWARD[name], reposed(AWKWARD[name], seed)) > 0.999


@given(arrays(float, st.tuples(st.integers(0, 80), st.just(3)), fill=st.nothing()))
def test_any_numbers_give_a_finite_answer_or_a_refusal(model, points):
    try:
        assert np.linalg.norm(model.embed(points)["embedding"]) == pytest.approx(1, abs=1e-5)
    except InputError as error:
        assert "points" in str(error) or "coordinates" in str(error)


@given(
    st.integers(0, 2**31),
    st.lists(st.tuples(st.integers(1, 2500), st.integers(-320, 3)), min_size=1, max_size=4),
)
def test_clumps_give_a_finite_answer_or_a_refusal(model, seed, clumps):
    rng = np.random.default_rng(seed)
    points = np.vstack(
        [i * rng.random(3) + rng.random((n, 3)) * 10.0**size for i, (n, size) in enumerate(clumps)]
    )
    with suppress(InputError):
        assert np.linalg.norm(model.embed(points)["embedding"]) == pytest.approx(1, abs=1e-5)


def test_an_extreme_shape_does_not_underflow_the_attention(model):
    points = np.vstack([blob(0, 1000) * 1e-2, blob(1, 200) * 1e-5 + 100])
    assert np.isfinite(model.embed(points)["embedding"]).all()


def test_map_coordinates_with_unmeasured_points_at_zero(model):
    chair = cloud_of("chair")
    surveyed = np.vstack([chair + np.array([5e5, 6e6, 300]), np.zeros((5000, 3))])
    assert cosine(model, chair, surveyed) > 0.999


def test_an_answer_does_not_depend_on_its_batch(model):
    shapes = [make_patches(points, model.manifest.geometry) for points in AWKWARD.values()]
    together = model.session.run(shapes)
    for row, shape in enumerate(shapes):
        for alone, batched in zip(model.session.run([shape]), together, strict=True):
            np.testing.assert_allclose(alone[0], batched[row], atol=1e-5)


def test_paths_bytes_and_arrays_agree(model, tmp_path):
    points = cloud_of("lamp")
    path = tmp_path / "lamp.npy"
    path.write_bytes(npy_of(points))
    expected = model.classify(points)
    for source in (path, str(path), path.read_bytes(), points.tolist(), np.asfortranarray(points)):
        assert model.classify(source) == expected


def test_scores_are_ranked_probabilities(model):
    scores = [p["score"] for p in model.classify(stl_of("table"), top_k=99)["predictions"]]
    assert len(scores) == 40 and scores == sorted(scores, reverse=True)
    assert sum(scores) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("source", [stl_of("chair"), cloud_of("chair")], ids=["mesh", "cloud"])
def test_views_are_different_samplings_and_are_averaged(model, source):
    analysis = model.analyse(source, views=4)
    assert len(np.unique(analysis.views.embedding, axis=0)) == 4
    best = analysis.classification()["predictions"][0]["score"]
    assert best == pytest.approx(analysis.views.scores.mean(axis=0).max())


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.repeat(blob(0, 31), 9, axis=0), "31 distinct"),
        (np.vstack([blob(0) * 1e-9, blob(1) * 1e-9 + 1]), "a few spots"),
        (np.vstack([blob(0) * 1e-200, blob(1, 9)]), "a few spots"),
        (np.zeros((100, 2)), r"\(n, 3\)"),
        ([["a", "b", "c"]], "three numbers"),
    ],
)
def test_bad_arrays_are_refused(model, source, cause):
    with pytest.raises(InputError, match=cause):
        model.classify(source)


@pytest.mark.parametrize("name", ["chair", "table"])
def test_a_depth_view_with_no_noise_at_all_is_familiar(model, name):
    mesh, camera = sample_mesh(name), Camera.centred(160, 160, focal=1.0)
    points = mesh.points - mesh.points.mean(axis=0)
    points /= np.linalg.norm(points, axis=1).max()
    for around in np.arange(6) + 0.4:
        pose = look_at(2.5 * np.array([np.cos(around), np.sin(around), 0.7]), (0, 0, 0))
        depth, faces = render(points @ pose[:3, :3].T + pose[:3, 3], mesh.faces, camera)
        answer = model.classify(camera.points(np.where(faces >= 0, depth, 0))[faces >= 0])
        assert (answer["predictions"][0]["label"], answer["unfamiliar"]) == (name, False)
