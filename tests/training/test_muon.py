import pytest
import torch

from anypose.training.optimise.muon import Muon


def test_matrices_padded_into_one_stack_step_as_they_do_alone():
    torch.manual_seed(0)
    apart = [torch.randn(shape, requires_grad=True) for shape in ((16, 48), (64, 24), (32, 32))]
    together = [matrix.detach().clone() for matrix in apart]
    for own, twin in zip(apart, together, strict=True):
        own.grad = twin.grad = torch.randn_like(own)
    Muon(apart, 0.5, torch.float32).step()
    Muon(together, 0.5, torch.float32)._move(together, 1e-3, 0.95, 0.5)  # as on a GPU
    torch.testing.assert_close(together, apart)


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
