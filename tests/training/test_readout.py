import torch
import torch.nn.functional as F

from anypose.training.export.embedding import denoiser
from anypose.training.export.familiarity import ClassDistance, Discriminant
from anypose.training.inference import Features


@torch.no_grad()
def test_the_embedding_keeps_what_samplings_agree_on():
    torch.manual_seed(0)
    shapes = F.pad(torch.randn(500, 4), (0, 4))
    first, second = shapes + F.pad(torch.randn(2, 500, 4), (4, 0))
    embed = denoiser(first, second, 6)
    assert F.cosine_similarity(first, second).median() < 0.6
    assert F.cosine_similarity(embed(first), embed(second)).median() > 0.95
    assert F.cosine_similarity(embed(first), embed(second.roll(1, 0))).mean().abs() < 0.1


def test_distance_is_to_the_nearest_class():
    torch.manual_seed(0)
    labels = torch.tensor([0, 2]).repeat(200)  # class 1 has no shapes
    distance = ClassDistance(torch.eye(3)[labels] + 0.05 * torch.randn(400, 3), labels)
    first, between, last = distance(torch.eye(3)).tolist()
    assert max(first, last) < 1 and between > 100


def test_the_discriminant_finds_a_faint_direction_among_loud_ones():
    def views(known):
        rows = torch.randn(len(known), 8) * torch.tensor([0.3, *[3] * 7])
        rows[:, 0] += known
        return Features(rows, *rows.split([3, 3, 2], dim=1))

    torch.manual_seed(0)
    known = torch.arange(400) % 4 > 0
    signs = Discriminant(views(known), known)(views(known))
    assert signs[known].quantile(0.1) > signs[~known].quantile(0.9)
