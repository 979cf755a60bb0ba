"""The whole network: encoder, transformer and classification head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .config import NetworkConfig
from .encoder import Encoder
from .inputs import PatchTensors
from .layers import Mlp
from .pooling import rectified_max
from .transformer import AlignedIntegrationTransformer


class Output(NamedTuple):
    logits: Tensor  # (batch, classes)
    pooled: Tensor  # (batch, features), from which export makes the embedding
    shape_code: Tensor  # (batch, embedding width), the head's hidden layer
    local_code: Tensor  # (batch, tokens, width), as are the next two
    global_code: Tensor
    integrated: Tensor  # U


class Classifier(nn.Module):
    def __init__(self, config: NetworkConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        self.encoder = Encoder(config)
        self.transformer = AlignedIntegrationTransformer(config)
        self.fuse = Mlp(((config.blocks + 1) * config.width, config.fused_width))
        pooled = config.fused_width * (1 + config.mean_pooling)
        self.embed = Mlp((pooled, config.embedding_width), linear_end=True)
        self.classify = nn.Sequential(
            nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(config.embedding_width, classes)
        )

    def forward(self, patches: PatchTensors) -> Output:
        local_code, global_code = self.encoder(patches)
        tokens = local_code.shape[1]
        layers = self.transformer(
            local_code, global_code, patches.centres[:, :tokens], patches.frames[:, :tokens]
        )
        fused = self.fuse(torch.cat([local_code, *layers], dim=-1))
        pooled = rectified_max(fused)
        if self.config.mean_pooling:
            pooled = torch.cat([pooled, fused.mean(dim=1)], dim=-1)
        code = self.embed(pooled)
        return Output(self.classify(code), pooled, code, local_code, global_code, layers[-1])
