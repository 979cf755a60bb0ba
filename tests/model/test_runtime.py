"""The choice of device, against a stand-in for each way in which CUDA can behave."""

import numpy as np
import pytest
from clouds import blob

from anypose.model import DeviceError, load
from anypose.model.geometry.patches import make_patches
from anypose.model.runtime import session
from anypose.model.runtime.binding import BoundSession
from anypose.model.runtime.resources import cpu_count

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


@pytest.fixture
def cuda(monkeypatch):
    real = session._open

    def behave(how):
        class StandIn:
            def __init__(self, graph):
                self.session = real(graph, [CPU])

            def get_providers(self):
                return [CPU] if how == "falls back silently" else [CUDA, CPU]

            def __getattr__(self, name):
                if how == "fails to run" and name.startswith("run"):
                    raise RuntimeError("no kernel image")
                return getattr(self.session, name)

        def open_(graph, providers):
            return real(graph, providers) if providers == [CPU] else StandIn(graph)

        listed = [CPU] if how == "is not built in" else [CUDA, CPU]
        monkeypatch.setattr(session, "_open", open_)
        monkeypatch.setattr(session, "BoundSession", lambda *args: BoundSession(*args[:3], "cpu"))
        monkeypatch.setattr(session.onnxruntime, "get_available_providers", lambda: listed)

    return behave


def test_cuda_is_taken_when_it_works(cuda):
    cuda("works")
    found = [load(device=device).describe()["device"] for device in ("auto", "cuda", "cpu")]
    assert found == ["cuda", "cuda", "cpu"]


def test_bound_batches_of_any_size_give_the_plain_answers(cuda, model):
    cuda("works")
    bound = load(device="cuda").session
    shapes = [make_patches(blob(seed, 300), model.manifest.geometry) for seed in range(35)]
    batches = [shapes[:3], shapes[3:7], shapes[7:8], shapes]
    for batch, found in [(batch, bound.run(batch)) for batch in batches]:
        for ours, plain in zip(found, model.session.run(batch), strict=True):
            np.testing.assert_allclose(ours, plain, atol=1e-4)


@pytest.mark.parametrize("how", ["is not built in", "falls back silently", "fails to run"])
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
