"""The paper's equations against values worked out by hand, or by loops that follow the text."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from anypose.model.network.alignment import angular_embedding, pair_poses, rotation_angles
from anypose.model.network.config import NetworkConfig
from anypose.model.network.encoder import GroupAbstraction
from anypose.model.network.pooling import rectified_max
from anypose.model.network.transformer import AlignedIntegrationTransformer, offset_weights


def frames_of(rotations):
    return torch.tensor(rotations.as_matrix(), dtype=torch.float32)[None]


def test_equation_3_normalises_over_queries_and_then_keys():
    # The columns of [[1, 3], [1, 1]] give [[1/2, 3/4], [1/2, 1/4]], whose rows sum to 5/4 and 3/4.
    weights = offset_weights(torch.tensor([[1.0, 3], [1, 1]]).log())
    np.testing.assert_allclose(weights, [[2 / 5, 3 / 5], [2 / 3, 1 / 3]], rtol=1e-6)


def test_equation_4_is_the_angle_of_the_relative_rotation():
    rotations = Rotation.random(6, rng=0)
    expected = [[(a * b.inv()).magnitude() for b in rotations] for a in rotations]
    frames = frames_of(rotations)
    np.testing.assert_allclose(rotation_angles(frames, frames)[0], expected, atol=1e-3)


def test_equation_5_takes_degrees_over_t_alpha():
    embedding = angular_embedding(torch.tensor([[[math.radians(30)]]]), width=4, step=15)
    expected = [math.sin(2), math.sin(0.02), math.cos(2), math.cos(0.02)]
    np.testing.assert_allclose(embedding.flatten(), expected, rtol=1e-5)


@torch.no_grad()
def test_equations_6_to_8_written_out():
    torch.manual_seed(0)
    n, width, d = 5, 8, 4
    config = replace(NetworkConfig(), width=width, key_width=d, angle_width=d, angle_step=15.0)
    config = replace(config, blocks=1, heads=1, relative_pose=False, global_patch=(4,))
    transformer = AlignedIntegrationTransformer(config).eval()
    block = transformer.layers[0][0]
    own, cross = block.sources
    local, global_ = torch.randn(2, n, width)
    rotations = Rotation.random(n, rng=1)

    def embed(rotation):
        phases = torch.tensor([1, 0.01]) * math.degrees(rotation.magnitude()) / 15
        return torch.cat([phases.sin(), phases.cos()])

    q_sa, k_sa, q_ca, k_ca = (
        own.query(local),
        own.key(local),
        cross.query(local),
        cross.key(global_),
    )
    logits = torch.zeros(n, n)
    for i, j in np.ndindex(n, n):
        e_sa = embed(rotations[i] * rotations[j].inv()) @ own.pair.weight
        e_ca = cross.angle(embed(rotations[j])[None])[0]
        logits[i, j] = q_sa[i] @ k_sa[j] + q_sa[i] @ e_sa + q_ca[i] @ k_ca[j] + q_ca[i] @ e_ca
    weights = torch.nn.functional.normalize((logits / d**0.5).softmax(dim=0), p=1, dim=1)
    expected = block.phi(local - weights @ (own.value(local) + cross.value(global_))) + local

    (found,) = transformer(local[None], global_[None], torch.zeros(1, n, 3), frames_of(rotations))
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


def test_pair_poses_are_in_the_querys_frame():
    centres, frames = torch.randn(1, 4, 3), frames_of(Rotation.random(4, rng=2))
    poses = pair_poses(centres, frames)[0]
    for i, j in np.ndindex(4, 4):
        place = (centres[0, j] - centres[0, i]) @ frames[0, i]
        expected = [*place, *(frames[0, j, :, 2] @ frames[0, i]), place.norm()]
        np.testing.assert_allclose(poses[i, :7, j], expected, atol=1e-5)


@torch.no_grad()
def test_a_layer_before_gathering_equals_one_after():
    torch.manual_seed(0)
    stage = GroupAbstraction(4, (6, 5), 7, posed=True).eval()
    codes, poses = torch.randn(1, 10, 4), torch.randn(1, 3, 2, 8)
    rows = torch.tensor([[[0, 7], [1, 9], [2, 0]]])
    hidden = stage.member(codes[0][rows]) + stage.token(codes[:, :3, None]) + stage.pose(poses)
    expected = stage.pooled(stage.rest(hidden.relu()).relu().amax(dim=2))
    np.testing.assert_allclose(stage(codes, rows, poses), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 3, 40)])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_the_maximum_in_training_matches_torchs(shape, dtype):
    torch.manual_seed(0)
    values = (torch.randperm(math.prod(shape)).reshape(shape) - 112.5).requires_grad_()
    weights = torch.randn(*shape[:-2], shape[-1]).bfloat16()
    results = []
    for pooled in (rectified_max(values.to(dtype)), values.amax(dim=-2).relu()):
        results.append((pooled.float(), *torch.autograd.grad((pooled * weights).sum(), values)))
    torch.testing.assert_close(*results)
