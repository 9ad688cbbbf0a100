"""Computes units in this process."""

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Protocol

import torch

from gapsight.core.errors import InputError
from gapsight.core.sample import Sample
from gapsight.engine import PredictionCache
from gapsight.models import Model
from gapsight.models.fusing import fuse
from gapsight.runner.unit import Unit

OnProgress = Callable[[Unit, float], None]


class Executor(Protocol):
    def complete(self, units: Iterable[Unit], on_progress: OnProgress) -> Iterator[Unit]:
        """Compute the units that are missing, and give all of them in their order."""


class Worker:
    """Holds one model. When memory runs out, it goes on with batches of half the size."""

    def __init__(self, model: Model, first_sample: Sample, batch_size: int) -> None:
        self.model, self.first_sample, self.batch_size = model, first_sample, batch_size
        self.cache = PredictionCache()

    @cached_property
    def fused_model(self) -> Model:
        return fuse(self.model, self.first_sample.image.shape)

    def complete(self, units: Iterable[Unit], on_progress: OnProgress) -> Iterator[Unit]:
        for unit in units:
            if not unit.done:
                self.compute(unit, on_progress)
            yield unit

    def compute(self, unit: Unit, on_progress: OnProgress = lambda unit, share: None) -> None:
        while True:
            try:
                return unit.compute(
                    self.model,
                    lambda: self.fused_model,
                    self.batch_size,
                    lambda share: on_progress(unit, share),
                    self.cache,
                )
            except (RuntimeError, MemoryError) as error:
                if not _is_out_of_memory(error):
                    raise
            if self.batch_size == 1:
                raise InputError(
                    f"One image at a time is too much for the memory of {self.model.device}. "
                    "Use smaller images, or another --device."
                )
            self.batch_size //= 2
            gc.collect()
            (torch.mps if self.model.device.type == "mps" else torch.cuda).empty_cache()


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an exception of its own.
    worded = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
    return worded or isinstance(error, MemoryError | torch.OutOfMemoryError)
