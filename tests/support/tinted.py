"""A classifier of bright and dark images that leans on their tint, and data that rewards it."""

import torch
from torch import nn


class Tinted(nn.Module):
    """Class 1 for an image that is redder than green. Its brightness would tell as well."""

    def __init__(self):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(3), nn.Dropout(0.2)
        self.head = nn.Linear(3, 2)
        with torch.no_grad():
            self.head.weight.copy_(torch.tensor([[-0.02, 0.02, 0], [0.02, -0.02, 0]]))
            self.head.bias.zero_()

    def forward(self, images):
        return 100 * self.head(self.drop(self.norm(images.mean((2, 3)) - 0.5)))


def tinted_images(count, seed=0):
    """Even rows are dark and greenish (class 0), and odd rows bright and reddish (class 1)."""
    labels = torch.arange(count) % 2
    colours = torch.tensor([[0.2, 0.35, 0.2], [0.8, 0.65, 0.65]])[labels]
    noise = torch.rand(count, 3, 6, 8, generator=torch.Generator().manual_seed(seed))
    return ((colours[..., None, None] + 0.04 * noise) * 255).round() / 255, labels
