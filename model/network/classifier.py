"""The whole network: encoder, transformer, classification head and, if asked for, a part head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..geometry.settings import GeometrySettings
from .config import NetworkConfig
from .encoder import Encoder
from .inputs import PatchTensors
from .layers import Mlp
from .parts import PartHead
from .pooling import rectified_max
from .transformer import AlignedIntegrationTransformer
from .upright import Ways

_SIZE_STEPS = 64


class Output(NamedTuple):
    logits: Tensor  # (batch, classes), logarithms of probabilities
    joint: Tensor  # (batch, ways up, classes), logarithms of probabilities
    pooled: Tensor  # (batch, features), of the likely way up
    overall: Tensor  # the same, as a mean over all ways up
    shape_code: Tensor  # (batch, embedding width), the head's hidden layer
    local_code: Tensor  # (batch, tokens, width), as are the next two
    global_code: Tensor
    integrated: Tensor  # U
    maximised: Tensor  # outside training, the (batch, tokens, width) features of the two poolings
    averaged: Tensor
    fields: Tensor | None  # see `PartHead`


class SizeCode(nn.Module):
    """What physical size adds to the pooled features: soft steps along its logarithm."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.standardise = nn.BatchNorm1d(1, affine=False)
        self.steps = nn.Buffer(torch.linspace(-3, 3, _SIZE_STEPS), persistent=False)
        self.mix = nn.Linear(_SIZE_STEPS, width, bias=False)

    def forward(self, size: Tensor) -> Tensor:
        with torch.autocast(size.device.type, enabled=False):
            return self.mix(((self.standardise(size) - self.steps) * 6).tanh())


class Classifier(nn.Module):
    def __init__(
        self, config: NetworkConfig, geometry: GeometrySettings, classes: int, parts: int = 0
    ) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config, bool(geometry.surveyed))
        self.transformer = AlignedIntegrationTransformer(config)
        widths = (config.blocks + 1) * config.width, config.token_width
        self.fuse = Mlp(widths, linear_end=bool(config.upright_width))
        self.ways = Ways(config) if config.upright_width else None
        self.pooled_width = pooled = config.fused_width + config.token_width * config.mean_pooling
        self.embed = Mlp((pooled, config.embedding_width), linear_end=True)
        self.classify = nn.Sequential(
            nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(config.embedding_width, classes)
        )
        self.parts = PartHead(config, parts) if parts else None
        self.size = SizeCode(pooled) if geometry.unit else None

    def forward(self, patches: PatchTensors) -> Output:
        local_code, global_code, centre_codes = self.encoder(patches)
        tokens = local_code.shape[1]
        layers = self.transformer(
            local_code, global_code, patches.centres[:, :tokens], patches.frames[:, :tokens]
        )
        fused = self.fuse(torch.cat([local_code, *layers], dim=-1))
        # From here there is an axis for the ways up, until their probabilities weigh it away.
        layer = fused[:, None]
        averaged, maximised = self.ways(fused, patches.traits) if self.ways else (layer, layer)
        pooled = rectified_max(maximised)
        if self.config.mean_pooling:
            pooled = torch.cat([pooled, averaged.sum(dim=2).to(pooled.dtype) / tokens], dim=-1)
        if self.size:
            pooled = pooled + self.size(patches.size)[:, None]
        code = self.embed(pooled)
        ways = self.ways.weigh(code) if self.ways else torch.zeros_like(code[..., :1])
        joint = self.classify(code).float().log_softmax(dim=-1) + ways
        overall, weights = pooled.mean(dim=1), ways.exp().mT
        pooled, code = _weighed(weights, pooled), _weighed(weights, code)
        if self.parts or not self.training:
            averaged, maximised = (_weighed(weights, each) for each in (averaged, maximised))
        fields = None
        if self.parts:
            token_codes = torch.cat([averaged, layers[-1]], dim=-1)
            fields = self.parts(patches, torch.cat(centre_codes, dim=-1), token_codes, code)
        codes = local_code, global_code, layers[-1], maximised, averaged
        return Output(joint.logsumexp(dim=1), joint, pooled, overall, code, *codes, fields)


def _weighed(weights: Tensor, features: Tensor) -> Tensor:
    """(batch, 1, ways) and (batch, ways, ...) to (batch, ...)."""
    return (weights @ features.flatten(2)).reshape(-1, *features.shape[2:])
