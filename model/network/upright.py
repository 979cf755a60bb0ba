"""Pooling that does not know which way is up, and so tries each of the six ways."""

import torch
from torch import Tensor, nn

from ..geometry.surroundings import ALONG_AXIS, EVEN, ODD
from .config import NetworkConfig
from .layers import linear

_UP_FIRST = (0, 1, 2, 1, 0, 2, 2, 0, 1)  # the other two axes stay in their order


class Ways(nn.Module):
    """Each token's features for each way up: the global axes, and then each one reversed.

    All ways share their weights, so what is learnt from a chair that lies along one axis holds for
    chairs along the others.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.upright_width
        self.odd, self.even = nn.Linear(ODD, width, bias=False), linear(3 * EVEN, width)
        self.mix = linear(width, config.fused_width)
        self.likelihood = nn.Linear(config.embedding_width, 1, bias=False)
        self.up_first = nn.Buffer(torch.tensor(_UP_FIRST), persistent=False)

    def forward(self, codes: Tensor, traits: Tensor) -> tuple[Tensor, Tensor]:
        """From (batch, tokens, width) codes, two layers' (batch, ways, tokens, width)."""
        along = traits[:, : codes.shape[1], -3 * ALONG_AXIS :].unflatten(-1, (3, ALONG_AXIS))
        odd, even = along.split([ODD, EVEN], dim=-1)
        even = even.index_select(2, self.up_first).flatten(2).unflatten(-1, (3, -1))
        shared = codes[:, None] + self.even(even.transpose(1, 2))
        signed = self.odd(odd.transpose(1, 2))
        hidden = torch.cat([shared + signed, shared - signed], dim=1).relu_()
        return hidden, self.mix(hidden)

    def weigh(self, shape_codes: Tensor) -> Tensor:
        """(batch, ways, 1): the logarithm of each way's probability."""
        return self.likelihood(shape_codes.relu()).float().log_softmax(dim=1)
