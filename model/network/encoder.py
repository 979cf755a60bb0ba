"""Rotation-invariant shape encoding (Section 3.1): two set abstractions on each of two branches."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..geometry.local_frames import POSE, TRAITS
from ..geometry.surroundings import ALONG_NORMAL, SURROUNDINGS
from .config import NetworkConfig
from .inputs import PatchTensors
from .layers import Mlp, linear
from .pooling import rectified_max


class PatchAbstraction(nn.Module):
    """Points to a code for each centre. Without layers, the centre's traits stand alone."""

    def __init__(self, members: int, layers: Sequence[int], traits: int, width: int) -> None:
        super().__init__()
        self.members = Mlp((members, *layers), norm=False, linear_end=True) if layers else None
        self.pooled = Mlp(((layers[-1] if layers else 0) + traits, width))

    def forward(self, members: Tensor | None, traits: Tensor | None) -> Tensor:
        """(batch, centres, k, members) and (batch, centres, traits) to (batch, centres, width)."""
        parts = [] if traits is None else [traits]
        if self.members is not None:
            parts.append(rectified_max(self.members(members)))
        return self.pooled(torch.cat(parts, dim=-1))


class GroupAbstraction(nn.Module):
    """The codes of a group of centres to one code for its token.

    The first layer is linear in the member's code, the token's code and their relative pose, so
    the first two terms are computed before gathering: once per centre, not once per pair.
    """

    def __init__(self, before: int, layers: Sequence[int], width: int, posed: bool) -> None:
        super().__init__()
        self.member = linear(before, layers[0])
        self.token = linear(before, layers[0])
        self.pose = linear(POSE, layers[0]) if posed else None
        self.rest = Mlp(layers, norm=False, linear_end=True) if len(layers) > 1 else None
        self.pooled = Mlp((layers[-1], width))

    def forward(self, codes: Tensor, rows: Tensor, poses: Tensor) -> Tensor:
        """`rows` (batch, tokens, k) counts centres through the whole batch."""
        _, tokens, k = rows.shape
        members = self.member(codes).flatten(0, 1).index_select(0, rows.flatten())
        members = members.reshape(-1, tokens, k, self.member.width)
        token = self.token(codes[:, :tokens])
        if self.pose is not None:
            members = members + self.pose(poses)
        if self.rest is None and not self.training:  # the same, with one addition for a group
            return self.pooled((members.amax(dim=2) + token).relu())
        members = members + token[:, :, None]
        if self.rest is not None:
            members = self.rest(members.relu_())
        return self.pooled(rectified_max(members))


class Encoder(nn.Module):
    """The local and the global shape code, each (batch, tokens, width), of the same tokens.

    The third result holds the two branches' codes of all centres.
    """

    def __init__(self, config: NetworkConfig, surveyed: bool) -> None:
        super().__init__()
        self.posed = posed = config.relative_pose
        narrow, wide = config.patch_width, config.width
        self.surveyed, self.local_traits = surveyed, TRAITS + ALONG_NORMAL * surveyed
        global_traits = TRAITS + SURROUNDINGS if surveyed else 15
        self.local_patch = PatchAbstraction(
            4 if posed else 6, config.local_patch, self.local_traits * posed, narrow
        )
        self.global_patch = PatchAbstraction(6, config.global_patch, global_traits * posed, narrow)
        self.local_group = GroupAbstraction(narrow, config.local_group, wide, posed)
        self.global_group = GroupAbstraction(narrow, config.global_group, wide, posed=False)

    def forward(self, patches: PatchTensors) -> tuple[Tensor, Tensor, list[Tensor]]:
        centres, frames, traits, offsets, groups, poses, _ = patches
        global_members = None
        if self.global_patch.members is not None:
            global_members = _beside(offsets[..., :3] @ frames.mT, centres[:, :, None])
        if self.posed:
            local = self.local_patch(offsets, traits[..., : self.local_traits])
            global_traits = traits if self.surveyed else _global_traits(centres, frames)
            global_ = self.global_patch(global_members, global_traits)
        else:
            local = self.local_patch(_beside(offsets[..., :3], centres[:, :, None] @ frames), None)
            global_ = self.global_patch(global_members, None)
        starts = torch.arange(groups.shape[0], device=groups.device) * centres.shape[1]
        rows = groups + starts[:, None, None]
        codes = self.local_group(local, rows, poses), self.global_group(global_, rows, poses)
        return *codes, [local, global_]


def _beside(offsets: Tensor, centre: Tensor) -> Tensor:
    return torch.cat([offsets, centre.expand_as(offsets)], dim=-1)


def _global_traits(centres: Tensor, frames: Tensor) -> Tensor:
    """Position and normal in the global frame, with and without signs, and the shape's extents."""
    signed = torch.cat([centres, frames[..., 2]], dim=-1)
    extents = (centres * centres).mean(dim=1, keepdim=True).sqrt()
    return torch.cat([signed, signed.abs(), extents.expand_as(centres)], dim=-1)
