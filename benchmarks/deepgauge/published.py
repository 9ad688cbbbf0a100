"""The figures that the study gives as numbers, in percent. It shows most only in plots."""

import re

from .grid import Grid, settings_of

TEST = "test"


def _row(model: str, data: str, criterion: str, *values: float) -> dict:
    return {(model, data, s): v for s, v in zip(settings_of(criterion), values, strict=True)}


_FIGURES = {
    **_row("lenet4", TEST, "SNAC", 13.5, 1.4, 0.7),
    **_row("lenet4", "JSMA", "SNAC", 27.7, 5.4, 2.0),
    **_row("lenet4", TEST, "NC", 100, 79.1, 68.2, 66.2),
    ("lenet4", "FGSM", "NC t=0.2"): 85.8,
    ("lenet4", "BIM", "NC t=0.2"): 85.1,
    ("lenet4", "JSMA", "NC t=0.2"): 81.8,
    ("lenet4", "CW", "NC t=0.2"): 83.1,
    ("vgg19", TEST, "KMNC k=10000"): 13.5,
    ("vgg19", "BIM", "KMNC k=10000"): 19.1,
    ("vgg19", TEST, "NBC 0σ"): 2.8,
    ("resnet50", TEST, "NBC 0σ"): 4.1,
    ("resnet50", TEST, "SNAC 0.5σ"): 2.1,
    ("resnet50", "BIM", "SNAC 0.5σ"): 8.25,
}


def published(grid: Grid, data: str, setting: str) -> float | None:
    """For the grid's architecture, whatever its weights. `data` is `TEST` or an attack."""
    architecture = re.search(r"lenet4|vgg19|resnet50", grid.model.lower().replace("-", ""))
    return architecture and _FIGURES.get((architecture[0], data, setting))
