"""ResNet-18's features of the dog photos, clean and changed, computed once."""

from collections.abc import Callable
from pathlib import Path

import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import Tensor
from torchvision.transforms.v2 import functional as F

SIDE = 128
TRAINING_PHOTOS = 100
"""Of each breed. The other 140 are the pool that test sets are drawn from."""


def _noise(sigma: float, seed: int) -> Callable[[Tensor], Tensor]:
    stream = torch.Generator().manual_seed(seed)
    return lambda x: (x + sigma * torch.randn(x.shape, generator=stream)).clamp(0, 1)


CHANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "blur 1": lambda x: F.gaussian_blur(x, 7, 0.7),
    "blur 2": lambda x: F.gaussian_blur(x, 9, 1.4),
    "darkness 1": lambda x: x * 0.5,
    "darkness 2": lambda x: x * 0.2,
    "noise 1": _noise(0.03, 1),
    "noise 2": _noise(0.06, 2),
    "other noise 1": _noise(0.03, 3),
    "other noise 2": _noise(0.06, 4),
}


def features(dogs: Path, cache: Path) -> dict[str, Tensor]:
    """By name: `train`, `clean` and each of `CHANGES`, with `train labels` and `labels`."""
    if cache.exists():
        return load_file(cache)
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    mean, std = (network.pretrained_cfg[name] for name in ("mean", "std"))

    def read(file: Path) -> Tensor:
        image = F.center_crop(F.resize(Image.open(file).convert("RGB"), [SIDE]), [SIDE])
        return F.pil_to_tensor(image) / 255

    @torch.no_grad()
    def through(images: Tensor, change: Callable[[Tensor], Tensor] = torch.clone) -> Tensor:
        return torch.cat([network(F.normalize(change(x), mean, std)) for x in images.split(32)])

    breeds = [sorted(folder.iterdir()) for folder in sorted(dogs.iterdir()) if folder.is_dir()]
    train, pool = (
        [(read(file), label) for label, files in enumerate(breeds) for file in files[part]]
        for part in (slice(TRAINING_PHOTOS), slice(TRAINING_PHOTOS, None))
    )
    images = torch.stack([image for image, _ in pool])
    found = {
        "train": through(torch.stack([image for image, _ in train])),
        "train labels": torch.tensor([label for _, label in train]),
        "labels": torch.tensor([label for _, label in pool]),
        "clean": through(images),
        **{name: through(images, change) for name, change in CHANGES.items()},
    }
    cache.parent.mkdir(parents=True, exist_ok=True)
    save_file(found, cache)
    return found
