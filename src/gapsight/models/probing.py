"""Trial passes on noise, which show what a model takes and whether it passes gradients."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from gapsight.core.errors import InputError, one_line
from gapsight.models.preprocessing import Preprocessing

Run = Callable[[Preprocessing, Tensor], Tensor]


def settle_channels(
    name: str, stated: Preprocessing, run: Run, noise: Tensor
) -> tuple[Preprocessing, Tensor]:
    """The preprocessing for the channels that a model takes, and its output for `noise`."""
    given, failures = noise.shape[1], []
    for channels in [stated.channels] if stated.channels else [given, 4 - given]:
        settled = replace(stated, channels=channels)
        try:
            output = run(settled, noise)
        except InputError:
            raise
        except Exception as error:
            failures.append(error)
            continue
        is_open = channels == given == 1 and not stated.channels
        # One that takes colour too gets it unconverted.
        return stated if is_open and _takes_colour(run, stated, noise) else settled, output
    shape = " × ".join(map(str, stated(noise).shape[1:]))
    raise InputError(
        f"{name} failed on an input of {shape} ({one_line(failures[0])}). If it needs "
        "another size, give the model's `resize` and `crop`."
    ) from failures[0]


def _takes_colour(run: Run, preprocessing: Preprocessing, grey: Tensor) -> bool:
    try:
        run(preprocessing, grey.expand(-1, 3, -1, -1))
    except Exception:
        return False
    return True


def passes_gradients(model: Callable[[Tensor], Tensor], noise: Tensor) -> bool:
    try:
        with torch.enable_grad():
            # Twice, since an output that is refilled drags the last pass's graph along.
            for images in (noise.clone().requires_grad_() for _ in range(2)):
                torch.autograd.grad(model(images).sum(), images)
    except RuntimeError:
        return False
    return True
