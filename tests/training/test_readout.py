import torch
import torch.nn.functional as F

from anypose.training.export.embedding import denoiser
from anypose.training.export.familiarity import ClassDistance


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
