from dataclasses import replace

import numpy as np
import torch

from anypose.model.geometry.surroundings import ALONG_AXIS, SURROUNDINGS, reverse_axes
from anypose.model.network.config import NetworkConfig
from anypose.model.network.upright import Ways
from anypose.training.data import datasets
from anypose.training.data.batches import Batches
from anypose.training.data.feed import feed
from anypose.training.presets import PRESETS


@torch.no_grad()
def test_turning_the_axes_only_reorders_the_ways():
    torch.manual_seed(0)
    ways, codes = Ways(NetworkConfig(upright_width=8)), torch.randn(1, 5, 8)
    traits = torch.randn(1, 5, SURROUNDINGS)
    plain = ways(codes, traits)[1]
    upside_down = reverse_axes(traits[0].numpy(), np.float32([1, -1, -1]))
    found = ways(codes, torch.from_numpy(upside_down)[None])[1]
    torch.testing.assert_close(found, plain[:, [0, 4, 5, 3, 1, 2]])
    *rest, first, second, third = traits.split(
        [SURROUNDINGS - 3 * ALONG_AXIS, *[ALONG_AXIS] * 3], 2
    )
    found = ways(codes, torch.cat([*rest, second, first, third], dim=2))[1]
    torch.testing.assert_close(found[:, [0, 1, 3, 4]], plain[:, [1, 0, 4, 3]])


def test_a_batch_says_which_way_its_shapes_stand(data):
    shapes = datasets.load(data, "train")
    bottles = shapes.take(np.flatnonzero(shapes.labels == 0))
    heights = bottles.cloud(0)[:, np.ptp(bottles.cloud(0), axis=0).argmax()]
    bottles = replace(bottles, up=int(np.ptp(bottles.cloud(0), axis=0).argmax()))
    preset = PRESETS["compact"].changed({"rough": 0, "bent": 0})
    batch = next(feed(iter([Batches(bottles, preset)[0]]), preset, 0))
    assert set(batch.ways.tolist()) == {0, 3}
    along = batch.patches.centres[..., 0] * torch.where(batch.ways == 0, 1, -1)[:, None]
    neck_is_up = heights.max() - heights.mean() > heights.mean() - heights.min()
    assert ((along.amax(dim=1) > -along.amin(dim=1)) == bool(neck_is_up)).float().mean() > 0.9
