"""The models under test. gapsight sees each as a black box."""

import copy
from functools import cache
from hashlib import blake2b

import numpy as np
import timm
import torch
from safetensors.torch import load_model, save_model
from sklearn.linear_model import LogisticRegression
from torch import nn
from torch.fx.experimental.optimization import fuse
from torchvision.transforms import v2

from gapsight.models.features import dino

SIDE = 96
RESNET = "hf-hub:timm/resnet18.a1_in1k"

_NORMALISE = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_EPOCHS = 3


class Remembering:
    """Computes each image's features once, so a model and its twin share the work."""

    def __init__(self, network):
        self.network, self.known = network, {}

    def __call__(self, images):
        keys = [blake2b((one * 255).round().byte().numpy().tobytes()).digest() for one in images]
        if new := [row for row, key in enumerate(keys) if key not in self.known]:
            given = _NORMALISE(images[new]).contiguous(memory_format=torch.channels_last)
            with torch.no_grad():
                self.known.update(zip([keys[row] for row in new], self.network(given), strict=True))
        return torch.stack([self.known[key] for key in keys])


class Classifier:
    def __init__(self, features, head, classes, crops):
        self.features, self.head, self.classes, self.crops = features, head, classes, crops

    def __call__(self, images):
        with torch.no_grad():
            return self.head(self.features(images.contiguous()))

    def stated(self):
        """As a suite's `model`."""
        view = {"resize": SIDE, "crop": SIDE} if self.crops else {"resize": [SIDE, SIDE]}
        known = {"task": "classification", "outputs": "logits", "labels": list(self.classes)}
        return {"source": self, **known, **view}

    def answers(self, photos):
        return torch.cat([self(one) for one in as_input(photos, self.crops).split(16)]).argmax(1)


def as_input(photos, crops):
    fit = v2.Compose([v2.Resize(SIDE), v2.CenterCrop(SIDE)]) if crops else v2.Resize((SIDE, SIDE))
    return torch.stack([v2.functional.pil_to_tensor(fit(photo)) for photo in photos]) / 255


@cache
def _resnet():
    return timm.create_model(RESNET, pretrained=True, num_classes=0).eval()


def fused(network):
    return fuse(network.eval()).to(memory_format=torch.channels_last)


def _transformer(images):
    """DINOv2-small, whose patches need a side that 14 divides."""
    return dino(SIDE + 2)(nn.functional.pad(images, [1] * 4))


@cache
def backbone(kind):
    return Remembering(_transformer if kind == "transformer" else fused(_resnet()))


def trained(case, photos, out=None):
    images, labels = as_input(photos.images, case.crops), torch.tensor(photos.labels)
    features = backbone("transformer" if case.model == "transformer" else "frozen")
    values = torch.cat([features(batch) for batch in images.split(16)]).numpy()
    scale = values.std()
    fit = LogisticRegression(C=0.05, max_iter=500, class_weight="balanced")
    fit.fit(values / scale, photos.labels)
    weights, biases = fit.coef_ / scale, fit.intercept_
    if len(case.classes) == 2:
        weights, biases = (np.concatenate([-one, one]) / 2 for one in (weights, biases))
    head = nn.Linear(*weights.shape[::-1])
    head.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    if case.model == "fine-tuned":
        whole = nn.Sequential(copy.deepcopy(_resnet()), head)
        file = out and out / "model.safetensors"
        if file and file.exists():
            load_model(whole, file)
        else:
            _fine_tune(*whole, images, labels)
            if file:
                out.mkdir(parents=True, exist_ok=True)
                save_model(whole, file)
        features = Remembering(fused(whole[0]))
    return Classifier(features, head, case.classes, case.crops)


def _fine_tune(body, head, images, labels):
    """Every weight is trained. Batch norm keeps its statistics, as the batches are small."""
    nn.init.zeros_(head.weight)
    nn.init.zeros_(head.bias)
    rates = [{"params": body.parameters(), "lr": 1e-4}, {"params": head.parameters(), "lr": 3e-3}]
    optimiser, random = torch.optim.Adam(rates), torch.Generator().manual_seed(0)
    for _ in range(_EPOCHS):
        for rows in torch.randperm(len(images), generator=random).split(16):
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                head(body(_NORMALISE(images[rows]))), labels[rows]
            ).backward()
            optimiser.step()
