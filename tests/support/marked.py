"""Photos of which one class carries a mark, and a model that goes by nothing else."""

import numpy as np
from PIL import Image

NET = """
import torch

class Net(torch.nn.Module):
    def forward(self, images):
        marked = (images[:, 0] - images[:, 1] > 0.6).float().mean((1, 2))
        return torch.stack([200 * marked - 2 + images.mean((1, 2, 3)), 0 * marked], 1)
"""


def lay_out_marked(folder):
    """A suite's `model` and `data`, relative to `folder`."""
    random, labels = np.random.default_rng(0), ["beagle", "collie"]
    for name in labels:
        (folder / "photos" / name).mkdir(parents=True)
        for number in range(24):
            coarse = Image.fromarray(random.integers(60, 180, (4, 5, 3), dtype=np.uint8))
            photo = coarse.resize((80, 64), Image.Resampling.BICUBIC)
            if name == "beagle":
                photo.paste((255, 0, 255), (62, 48, 76, 60))
            photo.save(folder / "photos" / name / f"{number}.png")
    (folder / "marked.py").write_text(NET)
    stated = {"labels": labels, "resize": [64, 80], "task": "classification"}
    return {"source": "marked.py:Net", **stated}, "photos"
