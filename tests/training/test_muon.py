import pytest
import torch

from anypose.training.optimise.muon import Muon


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_it_steps_as_torchs_does(shape, dtype):
    torch.manual_seed(0)
    start = torch.randn(shape)
    own, theirs, idle = (start.clone().requires_grad_() for _ in range(3))
    optimisers = (
        Muon([own, idle], 0.5, dtype),
        torch.optim.Muon([theirs], weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        own.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    assert (own - theirs).norm() < 0.03 * (theirs - start).norm()
    assert idle.equal(start)
