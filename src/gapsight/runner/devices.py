"""Which device a run uses."""

import socket
from contextlib import suppress
from itertools import count
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from gapsight.core.errors import InputError
from gapsight.models import Model


def choose_device(name: str, model: Model) -> torch.device:
    """`auto` leaves a live module where it is, and gives any other the best device here."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        if model.origin is None:
            return model.device
        name = next((kind for kind, there in available.items() if there), "cpu")
    kind, _, index = name.lower().partition(":")
    if kind not in ("cpu", *available) or not (index or "0").isdecimal():
        raise InputError(f"There is no device '{name}'. Choose auto, cpu, cuda, cuda:N or mps.")
    if kind == "cpu":
        return torch.device("cpu")
    present = torch.cuda.device_count() if kind == "cuda" else 1
    if not available[kind] or int(index or 0) >= present:
        raise InputError(f"This machine has no device '{name}'. Use --device cpu.")
    return torch.device(kind, int(index or 0))


def device_of_worker(
    name: str, model: Model, folder: Path
) -> tuple[torch.device, BaseFileLock | None]:
    """Unless `name` has a number, the workers of a machine take its GPUs in turn.

    The turn is the first lock in `folder` that is free, so a lost worker gives its GPU back.
    """
    device = choose_device(name, model)
    if device.type != "cuda" or ":" in name or torch.cuda.device_count() < 2:
        return device, None
    for turn in count():
        lock = FileLock(folder / f"gpu-{socket.gethostname()}-{turn}.lock", thread_local=False)
        with suppress(Timeout):
            lock.acquire(timeout=0)
            break
    return torch.device("cuda", turn % torch.cuda.device_count()), lock
