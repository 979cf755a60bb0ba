"""A tiny random SigLIP goes the whole way: import, serve, classify, store and search."""

import json
import string
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from clouds import cloud_of, reposed, stl_of
from serving import app_client, conforms, refusal
from typer.testing import CliRunner

from anypose.model import AnyposeError, load
from anypose.model.answers import Classification
from anypose.model.runtime.bundle import Bundle
from anypose.service.cli import app
from anypose.training.cli import app as training_app
from anypose.training.words import graphs
from anypose.training.words.importing import import_model

NAMES = ("chair", "table", "cup")
ROOT = "/v1/collections/things"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    folder, pieces = tmp_path_factory.mktemp("siglip"), ["</s>", "<unk>", *string.printable]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 1))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="</s>").save_pretrained(folder)
    layers = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    layers["num_attention_heads"] = 2
    text = layers | {"vocab_size": len(pieces), "max_position_embeddings": 80}
    torch.manual_seed(0)
    model = SiglipModel(SiglipConfig(text_config=text, vision_config=layers | {"image_size": 48}))
    with torch.no_grad():
        for weights in model.parameters():  # no bias stays zero
            weights += 0.05 * torch.randn_like(weights)
    model.save_pretrained(folder)
    pixels = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.5, 0.4, 0.3]}
    (folder / "preprocessor_config.json").write_text(json.dumps(pixels))
    (folder / "README.md").write_text("---\nlicense: mit\n---\n")
    return folder


@pytest.fixture(scope="module")
def bundle(source, tmp_path_factory):
    out = tmp_path_factory.mktemp("bundles") / "words"
    result = CliRunner().invoke(training_app, ["import", str(source), "--out", str(out)])
    assert result.exit_code == 0, result.output
    return out


@pytest.fixture(scope="module")
def words(bundle):
    return load(bundle, "cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def client(bundle, data):
    with app_client(model=["modelnet40-compact", str(bundle)], data_dir=data, workers=1) as client:
        for name in NAMES:
            stored = client.put(f"{ROOT}/shapes/{name}?model=words", content=stl_of(name))
            assert stored.is_success, stored.text
        yield client


def test_the_bundle_states_both_terms_and_keeps_int8_sums_from_overflowing(bundle):
    manifest = Bundle.open(bundle).manifest
    assert "licence mit" in manifest.terms and Bundle.open().manifest.terms in manifest.terms
    assert min(manifest.figures["cosine_with_torch"].values()) > 0.99
    constants = map(onnx.numpy_helper.to_array, onnx.load(bundle / "image.onnx").graph.initializer)
    largest = max(np.abs(each).max() for each in constants if each.dtype == np.int8)
    assert 2 * 255 * int(largest) < 2**15


def test_an_import_that_cannot_be_right_writes_nothing(source, bundle, tmp_path, monkeypatch):
    with pytest.raises(AnyposeError, match="--force"):
        import_model(str(source), bundle)
    with pytest.raises(AnyposeError, match="cannot be loaded"):
        import_model(str(tmp_path), tmp_path / "out")
    monkeypatch.setattr(graphs, "_LARGEST_WEIGHT", 1)
    with pytest.raises(AnyposeError, match="agrees with torch only"):
        import_model(str(source), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_labels_choose_the_bundle_that_knows_words(client, words):
    labels = ["hex_nut", "a gear", "Zahnräder"]
    answer = client.post("/v1/classify", params={"label": labels}, content=stl_of("cup")).json()
    assert conforms(Classification, answer) and answer["model"] == "words"
    assert answer == words.classify(stl_of("cup"), labels=labels)
    assert sorted(each["label"] for each in answer["predictions"]) == sorted(labels)
    assert sum(each["score"] for each in answer["predictions"]) == pytest.approx(1, abs=1e-5)
    own = client.post("/v1/classify?model=words", content=stl_of("cup")).json()
    assert own["predictions"][0]["label"] in words.manifest.labels
    assert client.post("/v1/classify", content=stl_of("cup")).json()["model"] != "words"


def test_a_word_gains_little_by_fitting_every_shape(bundle, words):
    typical = np.load(bundle / "typical.npy")
    labels, scale = ["tool", "gear", "fish"], words.manifest.words.logit_scale
    leads = np.log(words.lexicon.name(typical, labels).scores)
    assert 0 < np.ptp(leads) < 0.35 * np.ptp(scale * words.lexicon.vectors(labels) @ typical)


def test_a_label_reads_as_plain_words(words):
    plain = words.embed_text("hex nut")
    for spelling in ("hex_nut", " a hex-nut\n"):
        np.testing.assert_array_equal(words.embed_text(spelling), plain)
    assert not np.array_equal(words.embed_text("gear"), plain)


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("label=", 422, "no word"),
        ("label=" + "long+" * 60, 413, "too long"),
        ("&".join(f"label={number}" for number in range(300)), 413, "256"),
        ("label=cup&explain=true", 422, "saliency"),
        ("label=cup&model=modelnet40-compact", 422, "anypose-train import"),
    ],
)
def test_unusable_labels_are_refused(client, query, status, cause):
    found, detail = refusal(client.post(f"/v1/classify?{query}", content=stl_of("cup")))
    assert found == status and cause in detail


def test_an_embedding_is_a_unit_vector_and_the_same_in_any_pose(words):
    points = cloud_of("chair")
    first, second, other = (
        np.array(words.embed(each)["embedding"])
        for each in (points, reposed(points, 1), cloud_of("cup"))
    )
    assert first @ first == pytest.approx(1, abs=1e-5) and len(first) == words.width
    assert first @ second > 0.999 > first @ other


def test_search_by_words_ranks_by_the_product_with_the_text(client, words):
    hits = client.post(f"{ROOT}/search?text=a+gear").json()["results"]
    text = words.embed_text("gear")
    expected = {name: text @ words.embed(stl_of(name))["embedding"] for name in NAMES}
    assert [hit["id"] for hit in hits] == sorted(NAMES, key=expected.get, reverse=True)
    assert {hit["id"]: hit["score"] for hit in hits} == pytest.approx(expected, abs=2e-3)
    for query in ("text=", "text=cup&verify=true", "text=cup&id=cup"):
        assert refusal(client.post(f"{ROOT}/search?{query}"))[0] == 422
    best = client.post(f"{ROOT}/search?verify=true", content=stl_of("cup")).json()["results"][0]
    assert (best["id"], best["comparison"]["verdict"]) == ("cup", "same")


def test_without_the_bundle_a_collection_is_readable_and_says_what_is_missing(client, words):
    archive = client.get(f"{ROOT}/export").content
    with app_client(workers=1) as bare:
        assert bare.post(f"{ROOT}/import", content=archive).is_success
        assert bare.post(f"{ROOT}/search?id=cup").json()["results"]
        for query, body in (("?text=cup", None), ("", stl_of("cup"))):
            status, detail = refusal(bare.post(f"{ROOT}/search{query}", content=body))
            assert status == 409 and words.bundle.hash in detail and "--model" in detail
        bare.put("/v1/collections/plain/shapes/cup", content=stl_of("cup"))
        for path in ("collections/plain/search?text=cup", "classify?label=cup"):
            body = stl_of("cup") if "label" in path else None
            assert "anypose-train import" in refusal(bare.post(f"/v1/{path}", content=body))[1]


def test_the_command_classifies_by_words_and_serving_needs_no_torch(bundle, tmp_path):
    path = tmp_path / "cup.stl"
    path.write_bytes(stl_of("cup"))
    result = CliRunner().invoke(app, ["classify", str(path), "--label", "gear"])
    assert result.exit_code == 2 and "anypose-train import" in result.stderr
    script = (
        "import sys; from anypose.model import load;"
        f"load({str(bundle)!r}, 'cpu').embed_text('gear');"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    options = ["--label", "gear", "--model", str(bundle)]
    assert "\tgear\t1.000" in CliRunner().invoke(app, ["classify", str(path), *options]).stdout
