"""Fetch weights, or load a user's into their module without running anything from the file."""

import logging
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from gapsight.core.errors import InputError, one_line

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model")
_WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")


@contextmanager
def downloading(name: str) -> Iterator[None]:
    """Turn a failed download, and the hub's log of its retries, into one line."""
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{name} is not cached and could not be downloaded ({type(error).__name__}). "
            "Check the name and the network, then try again."
        ) from error
    finally:
        hub_log.setLevel(level)


def read_weights(file: Path, wanted: Set[str] = frozenset()) -> dict[str, Tensor]:
    """The state dict, less the prefixes that wrappers add, unless its names are those `wanted`."""
    state = _state_in(file)
    for prefix in _WRAPPER_PREFIXES:
        if state.keys() != wanted and all(name.startswith(prefix) for name in state):
            state = {name.removeprefix(prefix): value for name, value in state.items()}
    return state


def _state_in(file: Path) -> dict[str, Tensor]:
    if not file.is_file():
        raise InputError(f"The weights file {file} does not exist. Check the path.")
    try:
        if file.suffix.lower() == ".safetensors":
            return load_file(file)
        state: Any = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(
            f"{file} holds no plain weights ({one_line(error)[:120]}). Save them with "
            "torch.save(model.state_dict(), path), or as safetensors."
        ) from error
    if isinstance(state, Mapping):
        state = next(
            (state[k] for k in _CHECKPOINT_KEYS if isinstance(state.get(k), Mapping)), state
        )
    if not isinstance(state, Mapping) or not any(isinstance(v, Tensor) for v in state.values()):
        raise InputError(f"{file} holds no state dict. Save model.state_dict() instead.")
    return dict(state)


def load_weights(module: nn.Module, file: Path) -> None:
    load_state(module, read_weights(file, module.state_dict().keys()), file)


def load_state(module: nn.Module, state: Mapping[str, Tensor], file: Path) -> None:
    """Every weight must fit: a partly loaded model would give false gaps."""
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        detail = " ".join(str(error).split("\n", 1)[-1].split())[:400]
        raise InputError(
            f"The weights in {file} do not fit the model. {detail} "
            "Name the builder that they were trained with."
        ) from error
