import copy

import pytest
import torch
from torch import nn

from anypose.training.optimise.sharpness import uphill


def test_the_weights_go_uphill_by_their_share_and_all_returns():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))
    rows = torch.randn(16, 4)
    loss = network(rows).square().mean()
    loss.backward()
    before = copy.deepcopy(network.state_dict())
    with uphill(network, 0.01):
        assert network(rows).square().mean() > loss
        now, names = network.state_dict(), ("0.weight", "3.weight")
        shares = torch.stack([(now[n] - before[n]).norm() / before[n].norm() for n in names])
        assert shares.norm() == pytest.approx(0.01, rel=1e-3)
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
