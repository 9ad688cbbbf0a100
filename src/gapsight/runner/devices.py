"""Which device a run uses."""

import torch

from gapsight.core.errors import InputError
from gapsight.models import Model


def choose_device(name: str, model: Model) -> torch.device:
    """`auto` leaves a live module where it is, and gives any other the best device here."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        if model.origin is None:
            return model.device
        name = next((kind for kind, present in available.items() if present), "cpu")
    kind, _, index = name.lower().partition(":")
    if kind not in ("cpu", *available) or not (index or "0").isdecimal():
        raise InputError(f"There is no device '{name}'. Choose auto, cpu, cuda, cuda:N or mps.")
    if kind == "cpu":
        return torch.device("cpu")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not available[kind] or int(index or 0) >= count:
        raise InputError(f"This machine has no device '{name}'. Use --device cpu.")
    return torch.device(kind, int(index or 0))
