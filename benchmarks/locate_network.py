"""Training the network of model/scenes/locating/network.py, for `locate_fit.py`."""

import numpy as np
import torch
from torch import nn

from anypose.model.scenes.locating.network import CONVOLUTIONS, POOLED, WINDOW
from anypose.model.scenes.locating.overlay import CHANNELS

WIDTHS = [CHANNELS, 16, 32, 32, 48]
BATCH = 64
REVISED = 0.15  # the share of right poses that are made wrong by a small change
HEIGHTS = np.array([0.01, 0.03, 0.12])  # about what an overlay's last channels are divided by


class Network(nn.Module):
    def __init__(self, figures):
        super().__init__()
        self.mean, self.spread = figures.mean(0), figures.std(0) + 1e-3
        self.convolutions = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(*WIDTHS[k : k + 2], WINDOW, 2, 1), nn.BatchNorm2d(WIDTHS[k + 1])
            )
            for k in range(CONVOLUTIONS)
        )
        self.hidden = nn.Linear(2 * sum(WIDTHS[-POOLED:]) + len(self.mean), 64)
        self.last = nn.Linear(64, 1)

    def forward(self, pictures, figures):
        maps = [pictures.permute(0, 3, 1, 2)]
        for convolution in self.convolutions:
            maps.append(convolution(maps[-1]).relu())
        pools = [pool((2, 3)) for each in maps[-POOLED:] for pool in (each.mean, each.amax)]
        pools = nn.functional.dropout(torch.cat(pools, 1), 0.1, self.training)
        figures = (figures - self.mean) / self.spread
        figures = figures + 0.2 * self.training * torch.randn_like(figures)
        return self.last(self.hidden(torch.cat([pools, figures], 1)).relu())[:, 0]

    @torch.no_grad()
    def layers(self):
        """As the runtime holds them, with all normalisation folded in."""
        fused = [nn.utils.fuse_conv_bn_eval(*pair) for pair in self.eval().convolutions]
        pairs = [(each.weight.permute(0, 2, 3, 1).flatten(1), each.bias) for each in fused]
        weight, own = self.hidden.weight.clone(), slice(-len(self.mean), None)
        weight[:, own] /= self.spread
        pairs += [
            (weight, self.hidden.bias - weight[:, own] @ self.mean),
            [*self.last.parameters()],
        ]
        return [torch.vstack([weight.T, bias]).numpy() for weight, bias in pairs]


def train(pictures, figures, right, chances, steps):
    """`pictures` is a list of them in bytes. Each example is drawn by its chance."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    figures, right = torch.tensor(np.array(figures)), torch.tensor(right, dtype=torch.float32)
    network = Network(figures).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for rows in rng.choice(len(right), (steps, BATCH), p=np.divide(chances, sum(chances))):
        batch = np.array([_turned(pictures[row], rng.integers(8)) for row in rows])
        labels = right[rows]
        for k in np.flatnonzero(labels.numpy() * rng.random(BATCH) > 1 - REVISED):
            labels[k] = not _revise(batch[k], rng)
        odds = network(torch.from_numpy(batch).float().mul_(1 / 127), figures[rows])
        loss = nn.functional.binary_cross_entropy_with_logits(odds, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.layers()


def _revise(picture, rng):
    """Give the scanned object a hole, a slot or a boss, in place. Returns whether that shows.

    Few scenes hold a twin that differs in one spot alone, too few to learn from.
    """
    on = (picture[..., 0] > 60) & (picture[..., 2] == 0) & (np.abs(picture[..., 5]) < 40)
    if not len(places := np.argwhere(on)):
        return False
    angle, width = rng.uniform(0, np.pi), rng.uniform(1.8, 4)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    local = (places - rng.choice(places)) @ axes / [width, width * 2.5 ** rng.random() ** 2]
    if len(spot := places[np.square(local).sum(axis=1) < 1]) < 9:
        return False
    values = picture[*spot.T, -3:] / 127.5
    height = rng.choice([-1, -1, 1]) * rng.uniform(0.04, 0.15)
    values = values / np.sqrt(1 - values**2) + height / HEIGHTS
    picture[*spot.T, -3:] = np.rint(127 * values / np.sqrt(1 + values**2))
    return True


def _turned(picture, way):
    """One of the eight symmetries of a square."""
    pixels = picture.view(f"V{CHANNELS}")[:: 1 - 2 * (way & 1), :: 1 - (way & 2)]
    return np.ascontiguousarray(pixels.swapaxes(0, way >> 2)).view(np.int8)
