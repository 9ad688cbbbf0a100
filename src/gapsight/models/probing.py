"""Trial passes on noise, which show what a model takes and what it can give."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from gapsight.core.errors import InputError, one_line

if TYPE_CHECKING:
    from gapsight.models.model import Model


def settle_channels(model: "Model", noise: Tensor) -> Tensor:
    """Find out whether `model` takes grey or colour, and give its output for `noise`."""
    stated, given = model.preprocessing, noise.shape[1]
    failures = []
    for channels in [stated.channels] if stated.channels else [given, 4 - given]:
        model.preprocessing = replace(stated, channels=channels)
        try:
            with torch.no_grad():
                output = model(noise)
        except InputError:
            raise
        except Exception as error:
            failures.append(error)
            continue
        if channels == given == 1 and not stated.channels:
            model.preprocessing = stated  # One that takes colour too gets it unconverted.
            if not _takes(model, noise.expand(-1, 3, -1, -1)):
                model.preprocessing = replace(stated, channels=1)
        return output
    model.preprocessing = stated
    shape = " × ".join(map(str, stated(noise).shape[1:]))
    raise InputError(
        f"{model.name} failed on an input of {shape} ({one_line(failures[0])}). If it needs "
        "another size, give the model's `resize` and `crop`."
    ) from failures[0]


def _takes(model: "Model", images: Tensor) -> bool:
    try:
        with torch.no_grad():
            model(images)
    except Exception:
        return False
    return True


def passes_gradients(model: "Model", noise: Tensor) -> bool:
    try:
        with torch.enable_grad():
            images = noise.clone().requires_grad_()
            torch.autograd.grad(model(images).sum(), images)
    except RuntimeError:
        return False
    return True
