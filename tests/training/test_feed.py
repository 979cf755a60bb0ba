import itertools
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from anypose.training.data import datasets
from anypose.training.data.batches import Batch, Batches, Queries
from anypose.training.data.feed import feed
from anypose.training.optimise.teachers import blended
from anypose.training.optimise.trainer import Run, Trainer
from anypose.training.presets import PRESETS


@pytest.fixture(scope="module")
def preset(tiny):
    return PRESETS["compact"].changed(tiny | {"echo": 3, "sharpness": 0.01, "contrast": 1})


@pytest.fixture(scope="module")
def batch(data, preset):
    return Batches(datasets.load(data, "test"), preset)[0]


def steps(batch, preset, first, count):
    """Each view's target is its batch's number and its row."""
    rows = torch.arange(len(batch.ways))
    prepared = (
        batch._replace(targets=torch.stack([torch.full_like(rows, number), rows], dim=1))
        for number in itertools.count(first // preset.recipe.echo)
    )
    return list(itertools.islice(feed(prepared, preset, first), count))


def test_each_view_is_echoed_beside_its_partner(batch, preset):
    targets = torch.stack([each.targets for each in steps(batch, preset, 0, 160)])
    assert targets[:, ::2, 0].equal(targets[:, 1::2, 0]) and len(targets[0, :, 0].unique()) > 4
    counts = Counter(map(tuple, targets.flatten(0, 1).tolist()))
    assert {counts[50, row] for row in range(16)} == {3}


def test_a_resumed_feed_gives_the_same_batches(batch, preset):
    for whole, resumed in zip(
        steps(batch, preset, 0, 9)[4:], steps(batch, preset, 4, 5), strict=True
    ):
        torch.testing.assert_close(whole.fields(), resumed.fields())


def test_reversed_axes_take_the_way_up_and_the_queries_along(batch, preset):
    centres = batch.patches.centres
    terms = torch.cat([torch.ones_like(centres[..., :1]), centres], dim=2)[:, :, None]
    batch = batch._replace(queries=Queries(centres, terms, centres))
    flipped = next(feed(iter([batch]), preset.changed({"echo": 1}), 0))

    def heights(batch: Batch):
        up = torch.cat([torch.eye(3), -torch.eye(3)])[batch.ways]
        return batch.patches.centres @ up[..., None]

    assert not flipped.ways.equal(batch.ways) and heights(flipped).equal(heights(batch))
    assert flipped.queries.terms[:, :, 0, 1:].equal(flipped.patches.centres)


def test_a_teacher_counts_by_its_belief_in_the_label():
    beliefs = torch.tensor([[0.7, 0.3, 0], [0, 0, 1]])[:, None].expand(2, 2, 3)
    taught = blended(beliefs, torch.tensor([[1.0, 0, 0], [0, 0, 0]]))
    np.testing.assert_allclose(taught, [[0.7375, 0.2625, 0], [0, 0, 0]], atol=1e-6)


def test_a_step_reads_no_value_back_so_a_cuda_graph_can_hold_it(batch, preset):
    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.add(function.name().partition(".")[0])
            return function(*args, **kwargs or {})

    run = Run(preset, "", ("a", "b", "c"), 12, "", "scratch", 0)
    trainer, seen = Trainer(run, torch.device("cpu")), set()
    trainer.step(batch)
    with Recording():
        trainer.step(batch)
    assert "aten::addmm" in seen
    assert not seen & {"aten::_local_scalar_dense", "aten::nonzero", "aten::masked_select"}
