"""The segmentation head: from tokens down to patch centres, and from there to any point.

Both steps know relative pose. A token or centre does not hand on one code, but a field: a code that
changes linearly with position in its own frame.
"""

import torch
from torch import Tensor, nn

from .config import NetworkConfig
from .inputs import PatchTensors
from .layers import Mlp, linear

_TOKEN_FIELD, _CENTRE, _CENTRE_FIELD = 48, 128, 24  # widths
_STEEPNESS = 4.0  # a slope of 1 changes a code by 1 across a patch


class Field(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.terms = linear(before, 7 * width)

    def forward(self, codes: Tensor, frames: Tensor) -> Tensor:
        """(batch, n, 4, width): the value, and its slope along each global axis."""
        value, local, global_ = self.terms(codes).unflatten(-1, (7, -1)).split([1, 3, 3], dim=2)
        return torch.cat([value, _STEEPNESS * (frames @ local + global_)], dim=2)


class PartHead(nn.Module):
    def __init__(self, config: NetworkConfig, parts: int) -> None:
        super().__init__()
        self.token = Mlp((config.token_width + config.width, _CENTRE))
        self.shape = linear(config.embedding_width, _CENTRE)
        self.token_field = Field(_CENTRE, _TOKEN_FIELD)
        self.sharpness = nn.Parameter(torch.tensor(3.0))
        self.centre = Mlp((_TOKEN_FIELD + _CENTRE + 2 * config.patch_width, _CENTRE, _CENTRE))
        self.centre_field = Field(_CENTRE, _CENTRE_FIELD)
        self.classify = nn.Linear(_CENTRE_FIELD, parts, bias=False)

    def forward(
        self, patches: PatchTensors, centre_codes: Tensor, token_codes: Tensor, shape_code: Tensor
    ) -> Tensor:
        """(batch, centres, 4, width) fields, which `classify` turns into those of part logits."""
        centres, count = patches.centres, token_codes.shape[1]
        tokens = centres[:, :count]
        codes = self.token(token_codes) + self.shape(shape_code)[:, None]
        fields = self.token_field(codes, patches.frames[:, :count])
        with torch.autocast(centres.device.type, enabled=False):
            # Minus the squared distance, but for a term that the softmax ignores.
            closeness = 2 * centres @ tokens.mT - (tokens * tokens).sum(dim=2)[:, None]
            weights = (closeness * self.sharpness.exp()).softmax(dim=2)
        value, slopes = fields.split([1, 3], dim=2)
        at_origin = value - tokens[:, :, None] @ slopes
        mixed = weights @ torch.cat([at_origin.flatten(2), slopes.flatten(2), codes], dim=2)
        at_origin, slopes, codes = mixed.split([_TOKEN_FIELD, 3 * _TOKEN_FIELD, _CENTRE], dim=2)
        here = at_origin + (slopes.unflatten(-1, (3, -1)) * centres[..., None]).sum(dim=2)
        codes = self.centre(torch.cat([here, codes, centre_codes], dim=2))
        return self.centre_field(codes, patches.frames)
