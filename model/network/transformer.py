"""The Aligned Integration Transformer (Section 3.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .alignment import PAIR_POSE, angular_embedding, pair_poses, rotation_angles
from .config import NetworkConfig
from .layers import Mlp, linear


def offset_weights(logits: Tensor) -> Tensor:
    """Eq. 3's weights for (..., queries, keys): softmax over queries, then L1 norm over keys."""
    weights = logits.softmax(dim=-2)
    # A row can underflow. The ONNX exporter would drop so small a term if it were added.
    return weights / weights.sum(dim=-1, keepdim=True).clamp_min(1e-9)


class Context(NamedTuple):
    """What a block attends to, besides its own input."""

    global_code: Tensor  # (batch, n, width)
    pairs: Tensor | None  # (batch, n, pair width, n): e_sa, and the relative poses
    to_global: Tensor | None  # (batch, n, angle width): e_ca


class Projections(nn.Module):
    """Queries, keys and values, each (batch, heads, n, width per head)."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.scale = (config.key_width / config.heads) ** -0.5
        self.query = linear(config.width, config.key_width)
        self.key = linear(config.width, config.key_width)
        self.value = linear(config.width, config.width)


def _split(codes: Tensor, heads: int) -> Tensor:
    return codes.unflatten(-1, (heads, -1)).transpose(1, 2)


class SelfAttention(Projections):
    """Logits and values of intra-frame aligned self-attention (Eq. 6)."""

    def __init__(self, config: NetworkConfig, pair_width: int) -> None:
        super().__init__(config)
        self.pair = None
        if pair_width:
            self.pair = nn.Linear(config.key_width, config.heads * pair_width, bias=False)

    def forward(self, code: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        query = self.query(code) * self.scale
        logits = _split(query, self.heads) @ _split(self.key(code), self.heads).mT
        if self.pair is not None and context.pairs is not None:
            # q (e W)^T = (q W^T) e^T, which spares a product on all n x n embeddings.
            aligned = self.pair(query).unflatten(-1, (self.heads, -1)) @ context.pairs
            logits = logits + aligned.transpose(1, 2)
        return logits, self.value(code)


class CrossAttention(Projections):
    """Logits and values of inter-frame aligned cross-attention (Eq. 7)."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.angle = linear(config.angle_width, config.key_width) if config.cross_angles else None

    def forward(self, code: Tensor, context: Context) -> tuple[Tensor, Tensor]:
        key = self.key(context.global_code)
        if self.angle is not None:
            key = key + self.angle(context.to_global)  # q k^T + q (e W)^T = q (k + e W)^T
        query = self.query(code) * self.scale
        logits = _split(query, self.heads) @ _split(key, self.heads).mT
        return logits, self.value(context.global_code)


class Block(nn.Module):
    """Offset attention (Eq. 3) on the summed logits and values of its sources (Eq. 8)."""

    def __init__(self, config: NetworkConfig, *sources: nn.Module, pair_width: int = 0) -> None:
        super().__init__()
        self.heads = config.heads
        self.sources = nn.ModuleList(sources)
        self.pair_value = linear(config.heads * pair_width, config.width) if pair_width else None
        widths = (config.width, *config.offset_hidden, config.width)
        self.phi = Mlp(widths, linear_end=bool(config.offset_hidden))

    def forward(self, code: Tensor, context: Context) -> Tensor:
        (logits, values), *others = (source(code, context) for source in self.sources)
        for more_logits, more_values in others:
            logits, values = logits + more_logits, values + more_values
        weights = offset_weights(logits)
        attended = (weights @ _split(values, self.heads)).transpose(1, 2).flatten(2)
        if self.pair_value is not None and context.pairs is not None:
            where = weights.transpose(1, 2) @ context.pairs.mT
            attended = attended + self.pair_value(where.flatten(2))
        return code + self.phi(code - attended)


class AlignedIntegrationTransformer(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(self._layer() for _ in range(config.blocks))
        # The global code has one frame, so its angles are all zero and cancel.
        self.global_blocks = nn.ModuleList(
            Block(config, SelfAttention(config, pair_width=0))
            for _ in range(config.blocks * config.attend_global)
        )

    def _layer(self) -> nn.ModuleList:
        config = self.config
        pairs = config.angle_width * config.self_angles + PAIR_POSE * config.relative_pose
        own, cross = SelfAttention(config, pairs), CrossAttention(config)
        valued = pairs * config.relative_pose
        if config.summed_logits:
            return nn.ModuleList([Block(config, own, cross, pair_width=valued)])
        return nn.ModuleList([Block(config, own, pair_width=valued), Block(config, cross)])

    def forward(
        self, code: Tensor, global_code: Tensor, centres: Tensor, frames: Tensor
    ) -> list[Tensor]:
        """Each layer's output, (batch, n, width). The last is the paper's U."""
        context = Context(global_code, *self._relations(centres, frames))
        outputs = []
        for index, layer in enumerate(self.layers):
            if self.global_blocks:
                global_code = self.global_blocks[index](global_code, context)
                context = context._replace(global_code=global_code)
            for block in layer.children():
                code = block(code, context)
            outputs.append(code)
        return outputs

    def _relations(self, centres: Tensor, frames: Tensor) -> tuple[Tensor | None, Tensor | None]:
        config = self.config

        def embed(first: Tensor) -> Tensor:
            angles = rotation_angles(first, frames)
            return angular_embedding(angles, config.angle_width, config.angle_step)

        # Angles near zero do not survive half precision.
        with torch.autocast(frames.device.type, enabled=False):
            pairs = [embed(frames)] if config.self_angles else []
            if config.relative_pose:
                pairs.append(pair_poses(centres, frames))
            # Frames are given in the global frame, which is thus the identity.
            identity = torch.eye(3, device=frames.device)[None, None]
            to_global = embed(identity)[:, 0].mT if config.cross_angles else None
        return torch.cat(pairs, dim=2) if pairs else None, to_global
