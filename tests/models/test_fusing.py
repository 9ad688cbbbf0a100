import pytest
import torch
import torchvision
from torch import nn

import gapsight as gs
from gapsight.engine import predict
from gapsight.models.fusing import fuse
from support.small import noise_images

IMAGES = noise_images(2, 32, 48)


def with_statistics(module):
    """Fresh batch norms change nothing, so folding them wrongly would go unseen."""
    with torch.no_grad():
        module.train()(IMAGES)
    return module


def count_norms(module):
    return sum(isinstance(one, nn.BatchNorm2d) for one in module.modules())


def test_the_copy_has_no_batch_norm_and_gives_the_same_outputs():
    module = with_statistics(torchvision.models.resnet18(num_classes=5))
    model = gs.load_model(module)
    fused = fuse(model, IMAGES.shape[1:])
    assert (count_norms(fused.module), count_norms(module), module.training) == (0, 20, True)
    assert module.conv1.weight.is_contiguous()
    torch.testing.assert_close(fused(IMAGES), model(IMAGES), atol=1e-4, rtol=1e-4)


class Awkward(nn.Module):
    def __init__(self, join):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3), nn.Conv2d(4, 4, 3)
        self.norm, self.join = nn.BatchNorm2d(4), join

    def forward(self, images):
        features = self.second(self.first(images))
        return self.join(features, self.norm(features))[:, :5]


@pytest.mark.parametrize(
    "join",
    [lambda raw, normed: (raw * normed).flatten(1), lambda raw, normed: normed.view(len(raw), -1)],
    ids=["the convolution's output is used twice", "a view needs the usual layout"],
)
def test_a_network_that_the_copy_would_change_is_used_as_it_is(join):
    model = gs.load_model(with_statistics(Awkward(join)))
    assert fuse(model, IMAGES.shape[1:]) is model


class SilentOnNoise(nn.Module):
    """Like a detector that finds nothing, it answers noise alike whatever its layers make of it."""

    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Conv2d(4, 2, 1)

    def forward(self, images):
        features = self.first(images)
        scores = self.last(features + self.norm(features)).mean((2, 3))
        return scores * (images.std((1, 2, 3)) < 0.1)[:, None]


def test_a_wrong_copy_is_noticed_where_the_output_hides_it():
    model = gs.load_model(with_statistics(SilentOnNoise()))
    assert fuse(model, IMAGES.shape[1:]) is model


class Deep(nn.Module):
    def __init__(self, flatten):
        super().__init__()
        self.body = nn.Sequential(*(nn.Conv2d(3, 3, 3, 1 + (k < 3)) for k in range(5)))
        self.flatten, self.in_usual_order = flatten, []

    def forward(self, images):
        self.in_usual_order.append(images.is_contiguous())
        return self.flatten(self.body(images))[:, :5]


@pytest.mark.parametrize(
    ("flatten", "usual"),
    [
        (lambda maps: maps.flatten(1), False),
        (lambda maps: maps.view(len(maps), -1), True),
        (lambda maps: maps.as_strided((len(maps), 27), (27, 1)), True),
    ],
    ids=["any order will do", "a view needs the usual one", "it reads the memory as it lies"],
)
def test_a_network_gets_channels_last_only_if_it_answers_alike(flatten, usual):
    images, network = (noise_images(2, 64, 64) * 255).round() / 255, Deep(flatten)
    model = gs.load_model(network, resize=(64, 64), task="classification", outputs="logits")
    expected = model(images).detach()
    found = torch.stack(predict(model, list(images), 255, 2))
    torch.testing.assert_close(found, expected)
    assert network.in_usual_order[-1] is usual
