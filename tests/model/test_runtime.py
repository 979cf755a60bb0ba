"""The choice of device, against a stand-in for each way in which CUDA can behave."""

import numpy as np
import pytest
import typer
from clouds import blob
from cuda_operators import operators_without_cuda
from typer.testing import CliRunner

from anypose.model import DeviceError, load
from anypose.model.geometry.patches import make_patches
from anypose.model.runtime import session
from anypose.model.runtime.binding import BoundSession
from anypose.model.runtime.bundle import DEFAULT_BUNDLE, Bundle, shipped
from anypose.model.runtime.resources import cpu_count
from anypose.service.cli.doctor import doctor as doctor_command

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@pytest.fixture
def cuda(monkeypatch):
    real = session._open

    def behave(how):
        class StandIn:
            def __init__(self, graph, settings, size):
                self.session, self.runs = real(graph, [CPU], size), 0
                self.captured = settings["enable_cuda_graph"]

            def get_providers(self):
                return [CPU] if how == "falls back silently" else [CUDA, CPU]

            def get_provider_graph_assignment_info(self):
                parts = self.session.get_provider_graph_assignment_info()
                return parts if how == "leaves nodes" else []

            def run_with_iobinding(self, binding):
                self.runs += 1
                if how == "fails to run":
                    raise RuntimeError("no kernel image")
                stale = how == "answers wrongly" or (how == "replays wrongly" and self.captured)
                if self.runs < 3 or not stale:
                    self.session.run_with_iobinding(binding)

            def __getattr__(self, name):
                return getattr(self.session, name)

        def open_(graph, providers, size=0):
            return StandIn(graph, providers[0][1], size) if size else real(graph, providers)

        listed = [CPU] if how == "is not built in" else [CUDA, CPU]
        monkeypatch.setattr(session, "_open", open_)
        monkeypatch.setattr(session, "SIZES", (1, 4))
        monkeypatch.setattr(session, "BoundSession", lambda *args: BoundSession(*args[:3], "cpu"))
        monkeypatch.setattr(session.onnxruntime, "get_available_providers", lambda: listed)

    return behave


@pytest.mark.parametrize("name", shipped())
def test_cuda_has_every_operator_of_a_shipped_graph(name):
    assert operators_without_cuda(Bundle.open(name)) == set()


def test_cuda_is_taken_when_it_works(cuda):
    cuda("works")
    found = [load(device=device).describe()["device"] for device in ("auto", "cpu")]
    assert found == ["cuda", "cpu"]


@pytest.mark.parametrize("how", ["works", "replays wrongly"])
def test_bound_batches_of_any_size_give_the_plain_answers(cuda, model, how):
    cuda(how)
    bound = load(device="cuda").session
    assert ("with CUDA graphs" in bound.reason) == (how == "works")
    shapes = [make_patches(blob(seed, 300), model.manifest.geometry) for seed in range(9)]
    batches = [shapes[:3], shapes[3:7], shapes[7:8], shapes]
    for batch, found in [(batch, bound.run(batch)) for batch in batches]:
        for ours, plain in zip(found, model.session.run(batch), strict=True):
            np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_doctor_says_why_and_names_the_nodes_that_fall_back(cuda):
    def doctor(how):
        cuda(how)
        app = typer.Typer()
        app.command()(doctor_command)
        return CliRunner().invoke(app, ["--model", DEFAULT_BUNDLE])

    plain, partly = doctor("is not built in"), doctor("leaves nodes")
    assert plain.exit_code == 0 and "runs on cpu: CUDA does not work here" in plain.output
    assert "shapes a second" in plain.output and "cuda:" not in plain.output
    assert partly.exit_code == 1 and "runs on cuda" in partly.output and "Gemm" in partly.output
    assert "Shape " not in partly.output and "Range " not in partly.output


@pytest.mark.parametrize(
    "how", ["is not built in", "falls back silently", "fails to run", "answers wrongly"]
)
def test_broken_cuda_is_passed_over_or_refused(cuda, how):
    cuda(how)
    assert load(device="auto").describe()["device"] == "cpu"
    with pytest.raises(DeviceError, match="CUDA does not work"):
        load(device="cuda")


def test_the_cpu_count_follows_the_containers_quota(tmp_path):
    unlimited = cpu_count(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cpu_count(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert cpu_count(tmp_path) == 1
