"""Work on several photos at once, where Pillow or zlib would keep to one core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")

# On less, the threads would mostly wait for Python's lock.
_LEAST_VALUES = 100_000


def in_threads(function: Callable[[T], R], items: Sequence[T], values: int) -> list[R]:
    """As `map`, on no more threads than PyTorch has. `values` is the size of an item's image."""
    count = min(len(items), torch.get_num_threads())
    if count < 2 or values < _LEAST_VALUES:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, items))
