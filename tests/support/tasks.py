"""Tiny detectors, segmenters and regressors, each with a planted shortcut and without."""

import torch
from torch import nn

HEIGHT, WIDTH = 32, 48
RED, GREEN = (0.8, 0.2, 0.2), (0.2, 0.8, 0.2)


def scene(*objects, height=HEIGHT, width=WIDTH):
    """A dark image with coloured boxes, each a (left, top, right, bottom) and a colour."""
    image = torch.full((3, height, width), 13 / 255)
    for (left, top, right, bottom), colour in objects:
        image[:, top:bottom, left:right] = torch.tensor(colour).view(3, 1, 1)
    return (image * 255).round() / 255


def box_mask(box):
    mask = torch.zeros(HEIGHT, WIDTH)
    mask[box[1] : box[3], box[0] : box[2]] = 1
    return mask


def redness(images):
    return images[:, 0] - images[:, 1:].amax(1)


class BlobDetector(nn.Module):
    """Finds bright blobs, as class 1. With `shortcut`, it is only sure of red ones."""

    def __init__(self, shortcut=False, gain=20.0):
        super().__init__()
        self.shortcut, self.gain = shortcut, nn.Parameter(torch.tensor(gain))

    def forward(self, images):
        from scipy import ndimage

        evidence = redness(images) if self.shortcut else images.amax(1)
        found = []
        for image, cue in zip(images, evidence, strict=True):
            blobs = ndimage.find_objects(ndimage.label(image.amax(0).detach() > 0.5)[0])
            boxes = [[x.start, y.start, x.stop, y.stop] for y, x in blobs]
            scores = [((cue[blob].mean() - 0.3) * self.gain).sigmoid() for blob in blobs]
            found.append(
                {
                    "boxes": torch.tensor(boxes).view(-1, 4).float(),
                    "scores": torch.stack(scores) if scores else torch.zeros(0),
                    "labels": torch.ones(len(boxes), dtype=torch.long),
                }
            )
        return found


class Segmenter(nn.Module):
    """Marks bright pixels as class 1, or with `shortcut` the red ones."""

    def __init__(self, shortcut=False, gain=20.0):
        super().__init__()
        self.shortcut, self.gain = shortcut, nn.Parameter(torch.tensor(gain))

    def forward(self, images):
        lead = ((redness(images) if self.shortcut else images.amax(1)) - 0.3) * self.gain
        return {"out": torch.stack([-lead, lead], 1)}


class Steering(nn.Module):
    """Steers towards the bright lane in the lower half. With `shortcut`, the sky counts too."""

    def __init__(self, shortcut=False):
        super().__init__()
        self.sky = nn.Parameter(torch.tensor(float(shortcut)))

    def forward(self, images):
        sky, road = images.mean(1).chunk(2, 1)
        weights = road.mean(1).mul(30).softmax(1)
        angle = weights @ torch.linspace(-30, 30, images.shape[3])
        return angle + 20 * self.sky * sky.mean((1, 2))
