"""The whole network: encoder, transformer, classification head and, if asked for, a part head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .config import NetworkConfig
from .encoder import Encoder
from .inputs import PatchTensors
from .layers import Mlp
from .parts import PartHead
from .pooling import rectified_max
from .transformer import AlignedIntegrationTransformer

_SIZE_STEPS = 64


class Output(NamedTuple):
    logits: Tensor  # (batch, classes)
    pooled: Tensor  # (batch, features), from which export makes the embedding
    shape_code: Tensor  # (batch, embedding width), the head's hidden layer
    local_code: Tensor  # (batch, tokens, width), as are the next two
    global_code: Tensor
    integrated: Tensor  # U
    fused: Tensor  # (batch, tokens, fused width), before pooling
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
        self, config: NetworkConfig, classes: int, parts: int = 0, sized: bool = False
    ) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.transformer = AlignedIntegrationTransformer(config)
        self.fuse = Mlp(((config.blocks + 1) * config.width, config.fused_width))
        self.pooled_width = pooled = config.fused_width * (1 + config.mean_pooling)
        self.embed = Mlp((pooled, config.embedding_width), linear_end=True)
        self.classify = nn.Sequential(
            nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(config.embedding_width, classes)
        )
        self.parts = PartHead(config, parts) if parts else None
        self.size = SizeCode(pooled) if sized else None

    def forward(self, patches: PatchTensors) -> Output:
        local_code, global_code, centre_codes = self.encoder(patches)
        tokens = local_code.shape[1]
        layers = self.transformer(
            local_code, global_code, patches.centres[:, :tokens], patches.frames[:, :tokens]
        )
        fused = self.fuse(torch.cat([local_code, *layers], dim=-1))
        pooled = rectified_max(fused)
        if self.config.mean_pooling:
            pooled = torch.cat([pooled, fused.mean(dim=1)], dim=-1)
        if self.size:
            pooled = pooled + self.size(patches.size)
        code = self.embed(pooled)
        fields = None
        if self.parts:
            token_codes = torch.cat([fused, layers[-1]], dim=-1)
            fields = self.parts(patches, torch.cat(centre_codes, dim=-1), token_codes, code)
        logits = self.classify(code)
        return Output(logits, pooled, code, local_code, global_code, layers[-1], fused, fields)
