"""The sizes and switches of the network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkConfig:
    """A bundle whose manifest lacks a setting has its default, so the defaults stay as they are."""

    # Set abstraction: the layers on each member of a neighbourhood, then the width after pooling.
    local_patch: tuple[int, ...] = (24, 32)
    global_patch: tuple[int, ...] = ()
    patch_width: int = 64
    local_group: tuple[int, ...] = (64, 96)
    global_group: tuple[int, ...] = (64,)
    width: int = 128  # C

    blocks: int = 3
    heads: int = 4
    key_width: int = 64  # d, over all heads
    offset_hidden: tuple[int, ...] = (192,)  # hidden layers of phi
    angle_width: int = 2  # of Eq. 5's embedding
    angle_step: float = 60.0  # t_alpha, in degrees
    # Beyond the paper: patches' traits, and where neighbours and tokens lie in each other's frames.
    relative_pose: bool = True

    upright_width: int = 0  # of the layer that tries each way up; 0 pools once
    fused_width: int = 256
    mean_pooling: bool = True  # beside the maximum
    embedding_width: int = 256
    dropout: float = 0.3
    projection_width: int = 64  # of Eq. 9's shared space

    # The columns of Table 5.
    self_angles: bool = True
    cross_angles: bool = True
    attend_global: bool = False
    summed_logits: bool = True
    register_local: bool = True
    register_global: bool = True

    @property
    def token_width(self) -> int:
        """Of the layer after the transformer."""
        return self.upright_width or self.fused_width

    def __post_init__(self) -> None:
        if self.heads < 1 or self.width % self.heads or self.key_width % self.heads:
            raise ValueError("heads must divide width and key_width")
        if self.blocks < 1 or not self.local_group or not self.global_group:
            raise ValueError("blocks, local_group and global_group need a layer or more")
        if not self.relative_pose and not (self.local_patch and self.global_patch):
            raise ValueError("without relative_pose, local_patch and global_patch need layers")
