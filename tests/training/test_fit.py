import json
import socket
import subprocess
import sys

import pytest
import torch
from clouds import stl_of
from cuda_operators import operators_without_cuda
from serving import app_client

from anypose.model.runtime.bundle import GRAPH, WEIGHTS, Bundle
from anypose.training import fitting
from anypose.training.optimise import loop
from anypose.training.optimise.trainer import Trainer


@pytest.fixture(scope="module")
def fit(command, data, tiny_options):
    return lambda out, *more: command("fit", data, "--out", out, *tiny_options, *more)


@pytest.fixture(scope="module")
def trained(fit, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "tiny"
    result = fit(out, "--epochs", 40, "--workers", 0, "--terms", "Generated.")
    assert result.exit_code == 0, result.output
    return out


def restored(out):
    return Trainer.restore(out.with_suffix(".checkpoint.pt"), torch.device("cpu"))


@pytest.fixture
def no_export(monkeypatch):
    monkeypatch.setattr(fitting, "_publish", lambda *_: Bundle.open())


def test_a_tiny_model_trains_exports_and_serves(trained):
    with app_client(model=[str(trained)]) as client:
        for name in ("bottle", "chair", "table"):
            answer = client.post("/v1/classify", content=stl_of(name)).json()
            assert (answer["model"], answer["predictions"][0]["label"]) == ("tiny", name)
        shipped = client.post("/v1/embed?model=modelnet40-compact", content=stl_of("chair"))
        assert shipped.json()["model"] == "modelnet40-compact"
        assert client.get("/v1/models").json()["models"][0]["terms"] == "Generated."
        assert (
            client.post("/v1/segment", content=stl_of("chair")).json()["model"] == "parts-compact"
        )
    assert operators_without_cuda(Bundle.open(trained)) == set()
    assert b"site-packages" not in (trained / "model.onnx").read_bytes()


@pytest.mark.parametrize("protocol", ["z", "so3"])
def test_evaluate_measures_and_records(command, trained, data, protocol):
    before = Bundle.open(trained).hash
    result = command("evaluate", trained, data, "--protocol", protocol, "--stress", "--record")
    figures = json.loads(result.stdout)
    assert figures["shapes"] == 12 and figures["accuracy"] >= 0.9
    assert figures["invariance"] == {"same_label": 1, "cosine_0_999": 1}
    bundle = Bundle.open(trained)
    assert bundle.manifest.figures[f"{data.name} test {protocol}"] == figures
    assert bundle.hash == before


def test_export_from_the_checkpoint_gives_the_same_weights(command, trained, tmp_path):
    result = command("export", f"{trained}.checkpoint.pt", "--out", tmp_path, "--tokens", 6)
    assert (result.exit_code, Bundle.open(tmp_path).manifest.geometry.tokens) == (0, 6)
    assert Bundle.open(tmp_path).read("weights.safetensors") == (
        Bundle.open(trained).read("weights.safetensors")
    )


def test_a_killed_run_resumes_to_the_same_weights(fit, tmp_path, monkeypatch, no_export):
    assert fit(tmp_path / "whole", "--epochs", 3, "--workers", 1).exit_code == 0
    step = Trainer.step

    def dying(trainer, *batch):
        if trainer.progress.step == 4:
            raise KeyboardInterrupt
        return step(trainer, *batch)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Trainer, "step", dying)
        fit(tmp_path / "killed", "--epochs", 3, "--workers", 0)
    assert restored(tmp_path / "killed").progress.step == 4
    assert "unfinished run" in fit(tmp_path / "killed", "--epochs", 3, "--seed", 1).stderr
    assert "Resuming" in fit(tmp_path / "killed", "--epochs", 3, "--workers", 0).stderr
    whole, killed = (restored(tmp_path / name).network.state_dict() for name in ("whole", "killed"))
    torch.testing.assert_close(whole, killed)


def test_two_processes_share_a_run(data, tiny_options, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "-m", "anypose.training"]
    options = ["--out", tmp_path / "two", "--epochs=40", "--workers=0", *tiny_options]
    options += ["--set=sharpness=0.002"]  # with its second backward pass
    result = subprocess.run([*launch, "fit", data, *options], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["validation"]["accuracy"] >= 0.9  # printed once
    assert restored(tmp_path / "two").progress.step == 40 * 2  # alone, an epoch takes 3 steps


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.mark.parametrize("name", ["robustness", "saliency", "protocols"])
def test_experiments_give_figures_and_a_plot(command, name, trained, data, tiny_options, tmp_path):
    options = ("--out", tmp_path, "--model", trained, "--epochs", 1, *tiny_options)
    figures = json.loads(command("experiment", name, data, *options).stdout)
    assert figures == json.loads((tmp_path / f"{name}.json").read_text())
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    if name == "robustness":
        assert figures["noise"]["0"] == figures["outliers"]["0"] >= 0.9
    elif name == "saliency":
        assert figures["worst_shape"] < 0.01
    else:
        assert figures["z/z"] == figures["z/SO(3)"]


def test_minutes_end_the_schedule_and_from_continues_the_weights(fit, trained, tmp_path, no_export):
    options = ("--from", trained, "--minutes", 0.02, "--workers", 0, "--set", "learning_rate=0")
    assert fit(tmp_path / "more", *options).exit_code == 0
    more = restored(tmp_path / "more")
    assert (more.progress.done, more.run.start) == (1, Bundle.open(trained).hash)
    assert "Generated." in more.run.terms
    torch.testing.assert_close(
        [*more.network.parameters()], [*restored(trained).network.parameters()]
    )


def test_a_bundle_is_replaced_only_by_its_own_run_or_by_force(
    command, fit, trained, tmp_path, monkeypatch
):
    def export(trainer, data, others, out):
        return Bundle.write(out, Bundle.open(trained).manifest, files), None

    files = {name: Bundle.open(trained).read(name) for name in (GRAPH, WEIGHTS)}
    monkeypatch.setattr(fitting.export, "export", export)
    monkeypatch.setattr(fitting.report, "page", lambda *_: "report")
    out, short = tmp_path / "mine", ("--epochs=1", "--workers=0")
    assert [fit(out, *short).exit_code for _ in range(2)] == [0, 0]
    assert command("export", f"{out}.checkpoint.pt", "--out", out).exit_code == 0
    others = command("export", f"{trained}.checkpoint.pt", "--out", out)
    for refused in (fit(out, *short, "--seed=1"), others):
        assert refused.exit_code == 2 and "--force" in refused.stderr
    assert restored(out).recipe.seed == 0
    (out / GRAPH).write_bytes(b"edited")
    assert fit(out, *short).exit_code == 2 and (out / GRAPH).read_bytes() == b"edited"
    assert fit(out, *short, "--seed=1", "--force").exit_code == 0
    assert restored(out).recipe.seed == 1


def test_a_teacher_changes_what_is_learnt_and_passes_on_its_terms(
    fit, trained, tmp_path, no_export
):
    for name, more in {"alone": (), "taught": ("--teacher", trained) * 2}.items():
        assert fit(tmp_path / name, "--epochs=1", "--workers=0", *more).exit_code == 0
    alone, taught = restored(tmp_path / "alone"), restored(tmp_path / "taught")
    assert not alone.network.classify[2].weight.equal(taught.network.classify[2].weight)
    assert taught.run.terms.endswith("It learnt from tiny. Generated.")
    assert "same classes" in fit(tmp_path / "other", "--teacher=modelnet40-compact").stderr


def test_copies_learn_side_by_side_as_each_would_alone(fit, tmp_path, no_export):
    short = ("--epochs=2", "--workers=0")
    assert fit(tmp_path / "alone", *short).exit_code == 0
    assert fit(tmp_path / "team", *short, "--copies=2").exit_code == 0
    alone, first, second = (restored(tmp_path / name) for name in ("alone", "team-1", "team-2"))
    torch.testing.assert_close(first.network.state_dict(), alone.network.state_dict())
    assert (second.progress.step, second.progress.done) == (first.progress.step, 1)
    assert not second.network.classify[2].weight.equal(first.network.classify[2].weight)
    assert fit(tmp_path / "team", *short, "--copies=3").exit_code == 0
    assert restored(tmp_path / "team-3").progress.step == first.progress.step
    assert restored(tmp_path / "team-2").progress == second.progress


def test_export_averages_only_with_the_start(command, fit, trained, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(fitting, "_publish", lambda one, *_: seen.append(one) or Bundle.open())
    fit(tmp_path / "more", "--from", trained, "--epochs=1", "--workers=0")
    export = ("export", tmp_path / "more.checkpoint.pt", "--out", tmp_path / "mean", "--average")
    assert "started from" in command(*export, "modelnet40-compact").stderr
    assert command(*export, trained).exit_code == 0
    first, last, mean = (each.network.classify[2].weight for each in (restored(trained), *seen))
    torch.testing.assert_close(mean, (first + last) / 2)


def test_mistakes_get_one_line(command, fit, data, tmp_path):
    for result, cause in [
        (fit(tmp_path / "a", "--set", "depth=3"), "no setting 'depth'"),
        (fit(tmp_path / "a", "--set", "blocks=many"), "blocks must be"),
        (fit(tmp_path / "a", "--set", "heads=5"), "divide"),
        (fit(tmp_path / "a", "--set", "epochs=0"), "--minutes"),
        (command("fit", tmp_path, "--out", tmp_path / "a"), "no train split"),
        (command("export", data / "shape_names.txt", "--out", tmp_path), "not a checkpoint"),
    ]:
        assert result.exit_code == 2 and cause in result.stderr


def test_training_needs_no_web_stack_or_mesh_library():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['fastapi', 'pydantic', 'trimesh']));"
        "from anypose.training import cli, fitting"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
