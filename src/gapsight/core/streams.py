"""Random streams that depend on names alone: never on global state, batch position or worker."""

import torch

from gapsight.core.hashing import digest


def derive_seed(*keys: object) -> int:
    """The seed that belongs to `keys`, such as a suite's seed, a check's name and a sample's id."""
    return int(digest(*keys)[:15], 16)


def stream(*keys: object) -> torch.Generator:
    """A new CPU generator for `keys`. Drawing on the CPU gives every device the same numbers."""
    return torch.Generator().manual_seed(derive_seed(*keys))
